"""Dates, timestamps, durations and times of day."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dtrs import DecisionTreeClassifier
from tests.tables.helpers import (
    LIBRARIES,
    assert_learns,
    assert_predicts,
    column_of,
    every_library,
    fit,
    frame,
    numbered,
    short_and_long,
)

UNITS = ["s", "ms", "us", "ns"]
SECONDS = pa.array([-1, 0, 1_700_000_000, 1_700_000_001, None])
DAYS = [dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(2024, 3, 1), None]


def assert_all_forms_agree(library, forms):
    y = numbered(len(forms[0]))
    for fitted in forms:
        model = fit(frame(library, when=fitted), y)
        for later in forms:
            for other in LIBRARIES:
                assert_predicts(model, frame(other, when=later), y)


@every_library
def test_timestamps_in_any_unit(library):
    seconds = SECONDS.cast(pa.timestamp("s"))
    assert_all_forms_agree(library, [seconds.cast(pa.timestamp(unit)) for unit in UNITS])


@every_library
def test_an_instant_in_any_zone(library):
    instants = SECONDS.cast(pa.timestamp("s", "UTC"))
    types = [("s", "UTC"), ("ns", "Asia/Kolkata"), ("ms", "America/New_York")]
    assert_all_forms_agree(library, [instants.cast(pa.timestamp(*type_)) for type_ in types])


@every_library
def test_durations_in_any_unit(library):
    seconds = SECONDS.cast(pa.duration("s"))
    assert_all_forms_agree(library, [seconds.cast(pa.duration(unit)) for unit in UNITS])


@every_library
def test_dates_and_midnights(library):
    types = [pa.date32(), pa.date64(), pa.timestamp("ns")]
    assert_all_forms_agree(library, [pa.array(DAYS).cast(type_) for type_ in types])


@every_library
def test_times_of_day(library):
    times = pa.array([dt.time(0), dt.time(9, 30), dt.time(9, 30, 1), None])
    types = [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]
    assert_all_forms_agree(library, [times.cast(type_) for type_ in types])


@every_library
@short_and_long
@pytest.mark.parametrize(
    "dtype", [pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.duration("ns")]
)
def test_nanoseconds_apart_and_years_apart(library, repeats, dtype):
    ticks = [start + step for start in (10**18, 17 * 10**17) for step in range(3)] + [None]
    assert_learns(frame(library, when=pa.array(ticks * repeats, dtype)), numbered(7, repeats))


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "15m", "s", "ns", "fs"])
@pytest.mark.parametrize("code", ["M8", "m8", ">M8"])
def test_numpy_units(code, unit):
    X = np.array([[-1], [0], [1], ["NaT"]], object).astype(f"{code[-2:]}[{unit}]")
    model = assert_learns(X.astype(f"{code}[{unit}]"), numbered(4))
    assert_predicts(model, [[cell] for cell in X[:, 0]], numbered(4))


def test_the_hour_that_repeats_when_clocks_go_back():
    zone = ZoneInfo("Europe/Paris")
    twice = [dt.datetime(2024, 10, 27, 2, 30, tzinfo=zone, fold=fold) for fold in (0, 1)]
    assert_learns(pd.DataFrame({"when": twice}, dtype=object), [0, 1])


def test_dates_beyond_the_range_of_the_fitted_unit():
    model = fit(np.array([[1], [2], [3]], "M8[ns]"), numbered(3))
    assert_predicts(model, [[dt.date(1, 1, 1)], [dt.date(9999, 12, 31)]], [0, 2])


def test_a_timestamp_falls_in_its_day():
    model = fit(frame("polars", day=DAYS), numbered(4))
    moments = [dt.datetime(2024, 2, 29, 23, 59), dt.datetime(2024, 3, 1, 0, 1)]
    assert_predicts(model, frame("polars", day=moments), [1, 2])
    assert column_of(model).value(19782.5) == np.datetime64("2024-02-29")


def test_a_cut_is_halfway_and_holds_to_the_nanosecond():
    model = fit(np.array([["2024-03-01"], ["2024-03-02"]], "M8[s]"), [0, 1])
    noon = column_of(model).value(model.tree_.threshold[0])
    assert noon == np.datetime64("2024-03-01T12")
    assert_predicts(model, noon + np.array([[-1], [0], [1]], "m8[ns]"), [0, 0, 1])


@every_library
@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris"])
def test_the_zone_is_remembered(library, zone):
    column = column_of(fit(frame(library, when=SECONDS.cast(pa.timestamp("ms", zone))), range(5)))
    assert (column.kind, column.unit, column.zone) == ("datetime", "us", zone)


def test_periods_count_from_their_start():
    model = assert_learns(
        pd.DataFrame({"month": pd.period_range("2024-01", periods=3, freq="M")}), [0, 1, 2]
    )
    assert_predicts(model, frame("arrow", month=[dt.date(2024, 2, 1)]), [1])


@every_library
@short_and_long
def test_dates_as_categories(library, repeats):
    X, y = frame(library, day=DAYS * repeats), [0, 1, 0, 1] * repeats
    model = assert_learns(X, y, max_depth=1, categorical_features=["day"])
    assert column_of(model).value(1) == np.datetime64("2024-03-01")
    assert_predicts(model, frame("pandas", day=pa.array(DAYS).cast(pa.timestamp("ns"))), y[:4])


@pytest.mark.parametrize(
    ("later", "holds"),
    [
        (SECONDS.cast(pa.timestamp("s")), "timestamps without a time zone"),
        (SECONDS.cast(pa.duration("s")), "durations"),
        (SECONDS, "numbers"),
        (["2024-03-01"], "text"),
    ],
)
def test_another_kind_is_refused(later, holds):
    model = fit(frame("arrow", when=SECONDS.cast(pa.timestamp("s", "UTC"))), range(5))
    with pytest.raises(ValueError, match=f"column 'when' .*with a time zone .*now holds {holds}"):
        model.predict(frame("arrow", when=later))


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (dt.datetime(2024, 1, 1, tzinfo=dt.UTC), ValueError, "with and without a time zone"),
        ("soon", TypeError, r"different kinds \(datetime, text\)"),
    ],
)
def test_a_column_of_incomparable_objects_is_refused(other, error, message):
    with pytest.raises(error, match=f"column 0 .*{message}"):
        fit([[dt.datetime(2024, 1, 1)], [other]], [0, 1])


@pytest.mark.parametrize(
    "wrap", [pa.array, pl.Series, lambda y: y.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_labels_under_a_microsecond_apart_are_refused(wrap):
    tree, X = DecisionTreeClassifier(), [[0], [1]]
    with pytest.raises(ValueError, match="under a microsecond"):
        tree.fit(X, wrap(pa.array([1, 2], pa.time64("ns"))))
    assert tree.fit(X, wrap(pa.array([1000, 2000], pa.time64("ns")))).n_classes_ == 2
