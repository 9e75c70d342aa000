"""Tables in, and netCDF results in and out."""
