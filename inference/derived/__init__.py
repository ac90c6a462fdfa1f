"""A program's structure, read from its indices, and the methods that run on any structure."""
