"""Our own files: models and strokes."""
