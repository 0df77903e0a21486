from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.rules import routing, watching
from tasks.rules.errors import UsageError
from tasks.rules.waiting import rest_after

START = datetime(2026, 1, 1, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def test_a_batch_is_read_once_it_goes_quiet_or_has_gone_on_for_long():
    assert watching.read_at(at(30), at(0), 60) == at(90)
    assert watching.read_at(at(590), at(0), 60) == at(600)
    assert watching.read_at(at(0), at(0), 0) == at(2)


@given(st.integers(0, 10**7), st.none() | st.integers(-100, 10**7))
def test_the_next_look_is_ahead_and_misses_no_reading(quiet, to_read):
    now, read_at = at(quiet), None if to_read is None else at(quiet + to_read)

    look = watching.next_look(START, read_at, now)

    assert now < look <= now + timedelta(minutes=10)
    assert not read_at or read_at <= now or look <= read_at


def test_only_a_listing_of_several_pages_earns_a_rest():
    assert [rest_after(listed).total_seconds() for listed in (0, 99, 100, 1050, 9000)] == [0, 0, 30, 300, 600]


@pytest.mark.parametrize(
    ("seconds", "from_writer", "bot", "watch_bots", "starts"),
    [
        (5, True, False, False, True),
        (-60, True, False, False, False),
        (5, False, False, True, False),
        (5, True, True, False, False),
        (5, False, True, True, True),
    ],
)
def test_what_starts_a_checkin(seconds, from_writer, bot, watch_bots, starts):
    facts = {"from_writer": from_writer, "bot": bot, "watch_bots": watch_bots}

    assert watching.starts_checkin(at=at(seconds), since=START, **facts) is starts


def test_a_number_that_names_both_an_issue_and_a_merge_request():
    def thread(kind, marked=False):
        return routing.thread_of(kind, 5, marked_as_issue=marked, is_issue=True, is_pull=True)

    assert [thread("run"), thread("review"), thread("resume"), thread("split", marked=True)] == [
        "issue",
        "pull",
        "pull",
        "issue",
    ]
    with pytest.raises(UsageError, match="Write '#5' or '!5'"):
        thread("checkin")
