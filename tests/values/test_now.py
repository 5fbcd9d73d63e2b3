from datetime import datetime

import pytest

from toolkeep.values.now import current, has_clock, other_day, stated_now


@pytest.mark.parametrize(
    ("system", "clock"),
    [
        ("Today is Wednesday, 2027-03-10.", "00:00"),
        ("Knowledge cutoff: 2023-10-01\nCurrent date: 2027-03-10", "00:00"),
        ("Your cutoff is June 1, 2024 and today is March 10th, 2027, 3:30 PM.", "15:30"),
        ("Current time is 04:05:33. Today's date is 2027-03-10.", "04:05:33"),
        ("Today is 2027-03-10, and the shop opens at 9:00.", "00:00"),
        ("Now: 2027-03-10T09:00:15+01:00", "09:00:15+01:00"),
        ("You are a helper. The date is 10 Mar 2027.", "00:00"),
        ("The current date and time in New York (EST):\n2027-03-10 2:00", "02:00"),
        ("It's 9:30 pm on March 10, 2027", "21:30"),
        ("It is Wed Mar 10 09:00:00 UTC 2027", "09:00Z"),
        ('{"currentDate": "2027-03-10"}', "00:00"),
        ("Today is 2027-03-10, 09:00. The user's time zone is Asia/Tokyo.", "09:00+09:00"),
        ("Now: 2027-03-10 09:00 UTC. Timezone: America/New_York", "04:00-05:00"),
        ("Today is Wednesday, 03/10/2027", "00:00"),
        ("Heute ist Mittwoch, der 10.03.2027, 14:30 Uhr.", "14:30"),
        ("Hoy es 10/03/2027. Son las 9:15.", "09:15"),
        ("你是助手。今天是2027年3月10日星期三，现在是下午3点20分。", "15:20"),
    ],
)
def test_stated(system, clock):
    assert stated_now(system) == datetime.fromisoformat(f"2027-03-10T{clock}")


@pytest.mark.parametrize(
    "system",
    [
        "Your current knowledge cutoff is 2024-06-01.",
        "The current promotion ends on 2027-05-01.",
        "Expiry date: 2027-05-01",
        "Holidays:\n2027-05-01",
        "Today is March 10. The time is 09:00.",
        "Today is 2027-02-30.",
        "",
    ],
)
def test_other_dates_are_not_now(system):
    assert stated_now(system) is None


def test_an_ambiguous_date_is_not_guessed():
    system = "Date: 03/04/2027"
    assert other_day(current(system), system) == datetime(2027, 4, 3)
    assert other_day(datetime(2027, 3, 4, 9), system) is None


def test_the_clock_completes_only_the_date_that_it_shows():
    today, past = f"Today is {datetime.now():%Y-%m-%d}.", "Today is 2001-03-10."
    assert has_clock(current(today), today)
    assert not has_clock(current(past), past)
