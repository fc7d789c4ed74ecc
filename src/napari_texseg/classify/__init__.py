"""From components to classes."""
