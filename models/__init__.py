"""The generative processes, declared in NumPyro."""
