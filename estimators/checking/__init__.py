"""Comparing a fit's kernels with the derived reading of its declaration, at the fit's own size."""
