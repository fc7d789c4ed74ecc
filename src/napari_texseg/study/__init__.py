"""A study: all of a user's work as one value, which is saved as one file and run in one way."""
