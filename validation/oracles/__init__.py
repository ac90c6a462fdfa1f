"""What a NumPyro program implies, found by running and differentiating it."""
