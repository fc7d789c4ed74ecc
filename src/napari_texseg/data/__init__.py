"""Images, labels and classes as the pipeline sees them."""
