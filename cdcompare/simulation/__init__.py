"""Simulation studies: scenarios with exact truths, the runs on them, and their summaries."""
