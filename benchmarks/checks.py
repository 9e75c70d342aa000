"""How often `validate` fails a right model, and one that misses an interaction."""

import runpy
from pathlib import Path

import numpy as np

import cdcompare as cdc
from cdcompare.evaluation.checks.misfit import ERROR_RATE, MisfitTest

SAMPLES, ROWS = 200, 400

tests = runpy.run_path(str(Path(__file__).parents[1] / "tests/evaluation/checks/test_misfit.py"))


def failures(kind, law, model):
    samples = (tests["cohort"](kind, ROWS, seed, tests[law]) for seed in range(SAMPLES))
    return np.mean([MisfitTest.of(data)(model(data)).p_value < ERROR_RATE for data in samples])


if __name__ == "__main__":
    runs = {kind: (kind, tests["model"]) for kind in tests["KINDS"]}
    runs["plain, with cox fitted"] = "plain", cdc.estimator("cox").fit
    print("| data | right model fails | wrong model fails |\n|---|--:|--:|")
    for name, (kind, model) in runs.items():
        size, power = (failures(kind, law, model) for law in ("additive", "interacting"))
        print(f"| {name} | {size:.1%} | {power:.1%} |", flush=True)
