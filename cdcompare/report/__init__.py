"""The analysis of one sample, as a short text and as a self-contained web page."""
