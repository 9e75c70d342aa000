"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write into.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the results of an earlier run. Other files stay.")
]
Model = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME",
        help="A model, such as spline_hazard or cox. Repeat for several. [default: the package's "
        "own, and cox for censored data, less those that cannot use the data]",
        show_default=False,
    ),
]
