"""PyMC and PyTensor, or a message that says how to install them."""

try:
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.distributions.censored import CensoredRV
    from pymc.distributions.shape_utils import change_dist_size
    from pymc.distributions.transforms import _default_transform as default_transform
    from pytensor.compile import SharedVariable
    from pytensor.graph import (
        Constant,
        ancestors,
        clone_replace,
        graph_replace,
        rewrite_graph,
        vectorize_graph,
    )
    from pytensor.tensor.random.op import RandomVariable
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This needs PyMC, an optional extra. Install it with: pip install 'cdcompare[pymc]'",
        name=error.name,
    ) from error

__all__ = [
    "CensoredRV",
    "Constant",
    "RandomVariable",
    "SharedVariable",
    "ancestors",
    "change_dist_size",
    "clone_replace",
    "default_transform",
    "graph_replace",
    "pm",
    "pt",
    "rewrite_graph",
    "vectorize_graph",
]
