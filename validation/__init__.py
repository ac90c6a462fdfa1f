"""Checks of derivations, methods and predictions."""
