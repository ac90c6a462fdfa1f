"""The estimators and their saved files."""
