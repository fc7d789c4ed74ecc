"""Napari's layers: where they lie, and how ours are drawn and painted."""
