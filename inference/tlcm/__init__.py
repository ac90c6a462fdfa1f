"""Hand-written inference for TLCM."""
