"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write into.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the results of an earlier run. Other files stay.")
]
