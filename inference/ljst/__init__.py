"""Hand-written inference for LJST, Bi-LJST and their baselines."""
