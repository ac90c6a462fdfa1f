"""Saved models: the file, the schema of each value in it, and the migrations."""
