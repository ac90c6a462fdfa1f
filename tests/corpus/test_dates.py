from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.corpus.dates import as_periods


def unix(moment):
    return int(moment.replace(tzinfo=UTC).timestamp())


def with_offset(moment):
    return moment.replace(tzinfo=timezone(timedelta(hours=moment.day % 24 - 11)))


WRITINGS = {
    "seconds": unix,
    "seconds as floats": lambda moment: unix(moment) + 0.5,
    "milliseconds as text": lambda moment: f" {unix(moment)}000",
    "nanoseconds": lambda moment: unix(moment) * 10**9,
    "compact": lambda moment: int(f"{moment:%Y%m%d}"),
    "compact with a time": "{:%Y%m%d%H%M%S}".format,
    "Excel": lambda moment: (moment.date() - date(1899, 12, 30)).days,
    "offsets": lambda moment: with_offset(moment).isoformat(),
    "zoned objects": with_offset,
    "dates": datetime.date,
    "periods": lambda moment: pd.Period(moment, "D"),
    "Amazon": lambda moment: f"{moment:%m} {moment.day}, {moment.year}",
    "month names": "{:%d %B %Y, %I:%M %p} EST".format,
    "Twitter": "{:%a %b %d %H:%M:%S +0000 %Y}".format,
}
MOMENTS = st.lists(
    st.datetimes(datetime(1990, 1, 1), datetime(2029, 12, 31)), min_size=1, max_size=4
)


def days(moments):
    return [f"{moment:%Y-%m-%d}" for moment in moments]


def read(values, freq="D", **options):
    return list(map(str, as_periods(values, freq, **options)))


@pytest.mark.parametrize("writing", WRITINGS)
@given(moments=MOMENTS)
def test_a_date_comes_back_however_it_is_written(writing, moments):
    assert read([*map(WRITINGS[writing], moments), None]) == [*days(moments), "NaT"]


@pytest.mark.parametrize(
    "form",
    [
        *["{:%d/%m/%Y}", "{:%m/%d/%Y %H:%M}", "{:%d.%m.%Y}", "{:%m-%d-%y}"],
        *["{:%H:%M %d/%m/%Y}", "{:%I:%M %p, %d.%m.%Y}", "'{:%d/%m/%Y}"],
    ],
)
@given(moments=MOMENTS)
def test_the_last_date_can_settle_the_order_for_all(form, moments):
    moments = [*moments, datetime(2024, 3, 25)]
    assert read([form.format(moment) for moment in moments]) == days(moments)


def test_an_open_order_is_asked_for_only_where_it_matters():
    dates = ["03/04/2021", "06/04/2022"]
    assert read(dates, "M", dayfirst=True) == ["2021-04", "2022-04"]
    assert read(dates, "M", dayfirst=False) == ["2021-03", "2022-06"]
    assert read(dates, "Y") == ["2021", "2022"]
    assert read(["2021-03-04", "25/03/21"], "M") == ["2021-03"] * 2


def test_a_multiple_of_a_period_is_refused():
    with pytest.raises(ValueError, match=r"single period.*not '3M'"):
        as_periods(pd.to_datetime(["2021-01-04", "2021-02-04"]), "3M")


def test_years_and_months_fill_the_periods_that_hold_them():
    assert read(np.array([2019, np.nan]), "Y") == ["2019", "NaT"]
    assert read([201904, "May 2019", "06/2019", "2019Q2", "n/a"], "Q") == ["2019Q2"] * 4 + ["NaT"]


@pytest.mark.parametrize(
    ("dates", "options", "message"),
    [
        (["04/04/2021", "03/04/2021"], {}, "row b may have its day or its month first.*dayfirst"),
        (["04/25/2021", "25/04/2021"], {}, "row b has its day first, unlike '04/25/2021'"),
        (["04/05/2021", "25/04/2021"], {"dayfirst": False}, "row b does not go with dayfirst"),
        (
            ["21/03/04", "21/04/28"],
            {},
            "row a may begin with its year.*only if the year comes last",
        ),
        ([20210304, 2021], {}, "row b is too vague"),
        ([None, pd.Period("2021", "Y")], {}, "row b is too vague"),
        *[([None, bad], {}, "row b cannot be read") for bad in (0, 20211301, "March 3", "now")],
        *[([None, bad], {}, "row b cannot be read") for bad in ("10:30:00", "31/02/2021")],
        *[([None, bad], {}, "row b cannot be read") for bad in ("on Mon 01/02/2021", "2021/25/02")],
    ],
)
def test_a_doubtful_date_is_refused_by_its_row(dates, options, message):
    with pytest.raises(ValueError, match=message):
        as_periods(pd.Series(dates, ["a", "b"]), "M", **options)
