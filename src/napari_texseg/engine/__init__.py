"""Running the pipeline over an image of any size, box by box."""
