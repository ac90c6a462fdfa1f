"""TLCM: its estimator class, and the values that it is made of."""
