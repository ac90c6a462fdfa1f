"""The error of arrays that a kernel must not be given."""


class Misfit(ValueError):
    """Arrays that do not fit together. In a saved file it means damage, as no other error does."""
