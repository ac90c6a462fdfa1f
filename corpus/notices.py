"""The one kind of warning that users get."""


class OpinionlabWarning(UserWarning):
    """Part of the input was not used. The message is a sentence that can be shown as it is."""
