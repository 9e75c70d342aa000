"""The `.cdc` accessor on result datasets."""
