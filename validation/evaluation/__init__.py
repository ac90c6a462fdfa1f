"""Protocols that measure a model on held-out data."""
