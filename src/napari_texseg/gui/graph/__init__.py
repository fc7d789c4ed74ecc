"""The dataflow of one viewer. It has no Qt in it."""
