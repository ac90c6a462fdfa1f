"""Inference on arrays. Nothing here shares probability code with the declarations."""
