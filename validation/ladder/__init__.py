"""The checks that our own inference must pass."""
