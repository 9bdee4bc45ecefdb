from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.log.arrays import to_datetime
from drift_tasks.sources.times import TimeReader
from tests.sources.helpers import read_events, refusal, utc

MOMENT = utc(2024, 3, 14, 15, 9, 26)
MOMENTS = st.datetimes(datetime.fromisoformat("1974-01-01"), datetime.fromisoformat("2060-01-01"))
OFFSETS = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
DATES = {
    "%Y-%m-%d": None,
    "%Y/%m/%d": None,
    "%d %b %Y": None,
    "%A, %B %d, %Y": None,
    "%d.%m.%Y": "dmy",
    "%m/%d/%y": "mdy",
}


def log_of(times):
    return pa.table({"case": ["1"] * len(times), "activity": ["a"] * len(times), "time": times})


def times_of(times, **options):
    return [to_datetime(event["time"]) for event in read_events(log_of(times), **options)[0]]


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-14T15:09:26Z",
        "2024-03-14 17:09:26+02",
        "2024-03-14T10:39:26.000000000-0430",
        " 2024/03/14 15:09:26,000 ",
        "2024-03-14 15:09:26 UTC",
        "2024-03-14 16:09:26 +0100 UTC",
        "14.03.2024 15:09:26",
        "3/14/2024 3:09:26\u202fpm",
        "14/Mar/2024:16:09:26 +0100",
        "Thu, 14 Mar 2024 15:09:26 GMT",
        "Thu Mar 14 15:09:26 UTC 2024",
        "March 14th, 2024 3:09:26 PM",
        "20240314T150926Z",
        "20240314150926",
        20240314150926,
        "1710428966",
        1710428966,
        1710428966.0,
        1710428966_000,
        "1710428966000000",
        1710428966_000_000_000,
    ],
)
def test_usual_spellings(value):
    assert times_of([value]) == [MOMENT]


@pytest.mark.parametrize(
    "value",
    ["2024-02-30", "2024-03-14 25:00", "15:09:26", "2024-03-14 15:09 EST", "1.7E+12", "now", "3/4/2024"],
)
def test_what_is_no_time_is_rejected(value):
    _, profile = read_events(log_of(["2024-03-14"] * 2000 + [value]))
    assert profile.counts == {"unreadable_time": 1}


@given(
    st.lists(st.tuples(MOMENTS, OFFSETS), min_size=1, max_size=5), st.sampled_from(list(DATES)), st.booleans()
)
def test_spelled_times_equal_the_standard_librarys(moments, date_pattern, twelve_hours):
    moments = [moment.replace(tzinfo=zone) for moment, zone in moments]
    pattern = date_pattern + (" %I:%M:%S.%f %p %z" if twelve_hours else "T%H:%M:%S.%f%z")
    times = TimeReader(order=DATES[date_pattern]).read(
        pa.array([f"{moment:{pattern}}" for moment in moments])
    )
    assert times.is_read.all()
    assert list(map(to_datetime, times.micros)) == moments


@given(
    st.lists(MOMENTS, min_size=1, max_size=5),
    st.sampled_from(["Europe/Rome", "America/New_York", "Australia/Lord_Howe"]),
)
def test_local_times_equal_zoneinfos(moments, zone):
    times = TimeReader(zone).read(pa.array(moments))
    for moment, micros, is_unsure in zip(moments, times.micros, times.is_unsure, strict=True):
        assert is_unsure or to_datetime(micros) == moment.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)


def test_daylight_saving_changes_keep_the_order_and_are_counted():
    spring = ["2024-03-31 01:59", "2024-03-31 02:30", "2024-03-31 03:10"]
    autumn = ["2024-10-27 02:30", "2024-10-27 03:00", "2024-10-27 02:30+01:00"]
    assert times_of(spring + autumn, timezone="Europe/Rome") == [
        *(utc(2024, 3, 31, 0, 59), utc(2024, 3, 31, 1), utc(2024, 3, 31, 1, 10)),
        *(utc(2024, 10, 27, 0, 30), utc(2024, 10, 27, 2), utc(2024, 10, 27, 1, 30)),
    ]
    assert read_events(log_of(spring + autumn), timezone="Europe/Rome")[1].counts == {"unsure_time": 2}


def test_only_times_without_an_offset_take_the_zone():
    assert (
        times_of([MOMENT], timezone="Asia/Tokyo") == times_of([1710428966], timezone="Asia/Tokyo") == [MOMENT]
    )
    assert times_of([date(2024, 3, 14)], timezone="Asia/Tokyo") == [utc(2024, 3, 13, 15)]


@pytest.mark.parametrize(
    ("last", "first"), [("13/02/2024", utc(2024, 2, 1)), ("02/13/2024", utc(2024, 1, 2))]
)
def test_one_date_far_down_the_column_settles_day_and_month(last, first):
    assert times_of(["01/02/2024"] * 5000 + [last])[0] == first


@pytest.mark.parametrize("times", [["01/02/2024", "03/04/2024"], ["13/02/24"], ["13/02/2024", "02/13/2024"]])
def test_day_and_month_are_never_guessed(times):
    message = refusal(log_of(times))
    assert "time_format" in message and times[0] in message


def test_a_given_format_decides():
    assert times_of(["01/02/2024 10:00:00.5"], time_format="%d/%m/%Y %H:%M:%S.%f") == [
        utc(2024, 2, 1, 10, 0, 0, 500_000)
    ]
    assert times_of(["01/02/24 +0200"], time_format="%m/%d/%y %z", timezone="Asia/Tokyo") == [
        utc(2024, 1, 1, 22)
    ]
    assert times_of([1500], time_format="epoch_ms") == [utc(1970, 1, 1, 0, 0, 1, 500_000)]
    assert "strptime" in refusal(log_of(["01/02/2024"]), time_format="DD/MM/YYYY")


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds():
    assert "'excel'" in refusal(log_of([45365.5]))
    assert times_of([45365.5], time_format="excel") == [utc(2024, 3, 14, 12)]


@pytest.mark.parametrize("value", ["9999-12-31", "0001-01-01", "1899-12-30", "1900-01-01"])
def test_placeholder_dates_are_unusable(value):
    assert f"implausible time, first at row 2 ('{value}')" in refusal(log_of(["2024-01-01", value]))
