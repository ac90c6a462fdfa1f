"""The exact law of ordinary code, found by following every path through its random choices."""
