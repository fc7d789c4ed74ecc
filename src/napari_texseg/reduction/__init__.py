"""From many features to a few components."""
