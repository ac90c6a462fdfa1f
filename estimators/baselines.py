"""The LJST paper's baselines. They take LJST's settings, but their chains never see a label.

Labels give them only the scale and, with `calibrate=True`, the calibration.
"""

from opinionlab.estimators.ljst_diagnostics import SentimentTopicModel


class JST(SentimentTopicModel):
    """A document picks a sentiment, then a topic within it."""

    _structure = "jst"
    _sees_labels = False


class ReverseJST(SentimentTopicModel):
    """A document picks a topic, then a sentiment within it: LJST without labels."""

    _sees_labels = False


class TSM(SentimentTopicModel):
    """Reverse JST in which a topic has the same sentiment shares in every document."""

    _structure = "tsm"
    _sees_labels = False
