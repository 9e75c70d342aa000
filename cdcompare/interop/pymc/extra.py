"""PyMC and PyTensor, or a message that says how to install them."""

try:
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.distributions.censored import CensoredRV
    from pymc.distributions.shape_utils import change_dist_size
    from pytensor.graph import Apply, Op, clone_replace, rewrite_graph, vectorize_graph
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This needs PyMC, an optional extra. Install it with: pip install 'cdcompare[pymc]'",
        name=error.name,
    ) from error

__all__ = [
    "Apply",
    "CensoredRV",
    "Op",
    "change_dist_size",
    "clone_replace",
    "pm",
    "pt",
    "rewrite_graph",
    "vectorize_graph",
]
