"""One model, one corpus, several inference methods."""
