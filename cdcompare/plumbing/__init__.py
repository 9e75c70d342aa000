"""Limits, safe writes and spelling hints. Nothing here knows about statistics."""
