"""The `cdcompare` command. Each command imports the library only once it runs."""

from cdcompare.cli.app import main

__all__ = ["main"]
