"""The bias of `contrast`, and the coverage of its interval, on trials with noise covariates."""

import numpy as np

import cdcompare as cdc

TRIALS, ROWS = 150, 400
ARM, SLOPES = -0.4, np.array([0.5, 0.3, 0, 0, 0, 0, 0, 0])


def trial(seed):
    rng = np.random.default_rng(seed)
    x, arm = rng.normal(size=(ROWS, SLOPES.size)), rng.integers(2, size=ROWS)
    time = (rng.exponential(size=ROWS) / np.exp(ARM * arm + x @ SLOPES)) ** (1 / 1.2)
    end = rng.uniform(0.5, 3, ROWS)
    table = {f"x{j}": column for j, column in enumerate(x.T)} | {"arm": arm}
    return cdc.Sample(x=table, y=np.minimum(time, end), event=time <= end)


if __name__ == "__main__":
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    rates = np.exp(np.linalg.norm(SLOPES) * nodes + np.array([[0], [ARM]]))
    truth = np.diff(np.average(np.exp(-rates), axis=1, weights=weights)).item()
    for model in ("spline_hazard", "projection"):
        found = [cdc.contrast(trial(seed), model, "arm", at=1).squeeze() for seed in range(TRIALS)]
        bias = np.mean([one["estimate"] for one in found]) / truth - 1
        covered = np.mean([one["lower"] < truth < one["upper"] for one in found])
        print(f"{model}: bias {bias:+.1%}, coverage {covered:.1%}", flush=True)
