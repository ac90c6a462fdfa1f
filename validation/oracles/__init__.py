"""Exact answers derived from a declaration alone."""
