"""Opening images and label files lazily."""
