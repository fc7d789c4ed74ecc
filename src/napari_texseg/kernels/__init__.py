"""Compiled loops over float32 arrays. Nothing here knows about images."""
