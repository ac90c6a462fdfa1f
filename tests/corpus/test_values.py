import pytest

from opinionlab.corpus.values import as_scores


@pytest.mark.parametrize(
    "cells",
    [
        ["4 - Quite happy", "1 = Unhappy"],
        ["Rated 4 out of 5 stars", "Rated 1 out of 5 stars"],
        ["4,0 von 5 Sternen", "1,0 von 5 Sternen"],
        ["★★★★☆", "⭐️"],
        ["Somewhat satisfied", "Very dissatisfied"],
        ["agree", "Strongly Disagree"],
    ],
)
def test_a_score_is_read_out_of_its_wording(cells):
    assert as_scores(cells).tolist() == [4, 1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3/5", "7/10"], "'7/10' in row 1 and the score '3/5' are on different scales"),
        (["3 - Fair", "6 - Don't know"], "row 1 is not a number"),
        (["Agree", "Somewhat agree"], "row 1 is not a step of the others' scale of five"),
        (["3", "3 - 4"], "row 1 is not a number"),
        # A pattern that backtracks would take hours on these.
        (["3/5", "1" * 10**6 + "x"], "row 1 is not a number"),
        (["3/5", "1" + " " * 10**6 + "x"], "row 1 is not a number"),
    ],
    ids=["scales", "no answer", "seven steps", "range", "digits", "spaces"],
)
def test_a_doubtful_score_is_refused_by_its_row(cells, message):
    with pytest.raises(ValueError, match=message):
        as_scores(cells)
