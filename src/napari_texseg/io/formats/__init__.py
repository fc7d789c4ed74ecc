"""Our own files: their container, their migrations, and the schema of a model."""
