"""Statistics and classifiers on arrays of samples x features. Nothing here knows about images."""
