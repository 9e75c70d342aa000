"""The table of covariates that another library's model gets: the user's own columns, unscaled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats


def feature_table(covariates: Sequence[Covariate], design: Floats, indicators: bool) -> Any:
    """A DataFrame in which a category is as it was given or, as `indicators`, a column a level.

    The first level has no indicator. Without covariates there is one column of zeros.
    """
    import pandas as pd

    columns: dict[str, Any] = {} if covariates else {"x": np.zeros(len(design))}
    for covariate, values in zip(covariates, design.T, strict=True):
        if covariate.levels is None:
            columns[covariate.name] = values
        elif indicators:
            for code, level in enumerate(covariate.levels[1:], 1):
                flags = np.where(np.isnan(values), np.nan, values == code)
                columns[f"{covariate.name}={level}"] = flags
        else:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            columns[covariate.name] = pd.Categorical.from_codes(codes, list(covariate.levels))
    return pd.DataFrame(columns, copy=True)


def holds_pipeline(model: Any) -> bool:
    """Whether the model has steps of its own, which may encode the categories by name."""
    return hasattr(model, "steps") or hasattr(getattr(model, "estimator", None), "steps")
