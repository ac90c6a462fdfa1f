"""The sentiment-topic models: one estimator class, and the values that it is made of."""
