"""How long to wait, and for how long a command stays to watch."""

import re
from datetime import datetime, timedelta
from itertools import count

from tasks.rules.states import Wait

SHORT_WAIT = timedelta(seconds=60)
LONGEST_PAUSE_SECONDS = 900
MOST_BRIEF_WAITS = 5
SELDOMEST_LOOK = timedelta(minutes=10)
MANY, REST_FOR_MANY = 100, timedelta(seconds=30)
_PROMISE = re.compile(
    r" (?:It resumes by itself|It is tried again at|No new work starts until|To allow as much again).*", re.S
)
# The first pause and the longest, in seconds. An item that waits for another is also woken by it.
_PAUSES = {
    Wait.LOGIN: (120, LONGEST_PAUSE_SECONDS),
    Wait.QUOTA: (300, LONGEST_PAUSE_SECONDS),
    Wait.APPROVAL: (LONGEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS),  # to withdraw what is no longer wanted
    Wait.DISK: (120, LONGEST_PAUSE_SECONDS),
    Wait.DEPENDENCY: (120, LONGEST_PAUSE_SECONDS),
    Wait.CHILDREN: (120, LONGEST_PAUSE_SECONDS),
    Wait.WORKER: (10, 120),
    Wait.PROVIDER: (15, LONGEST_PAUSE_SECONDS),
    Wait.FORGE: (2, 300),
    Wait.DATABASE: (1, 300),
    Wait.RED_BASE: (10, 300),
    Wait.CHECKS: (2, 30),
    Wait.MERGEABILITY: (2, 30),
    Wait.LANE: (30, 60),
    Wait.SAME_FILES: (30, 60),
}


def next_try(wait: Wait, earlier_tries: int, now: datetime, stated: datetime | None = None) -> datetime:
    """`stated` is the time that the other side gave. One in the past must not make a busy loop."""
    if stated and stated > now:
        return stated + timedelta(seconds=1)
    first, longest = _PAUSES.get(wait, (2, LONGEST_PAUSE_SECONDS))
    return now + timedelta(seconds=min(first * 2 ** min(earlier_tries, 10), longest))


def waits_until_long(wait: Wait) -> int:
    """From this many waits in a row, each is longer than a command stays for."""
    first = _PAUSES[wait][0]
    return next(waits for waits in count(1) if first * 2 ** (waits - 1) > SHORT_WAIT.total_seconds())


def is_brief(pause: timedelta, earlier_tries: int) -> bool:
    """Whether work that nobody attends sits it out."""
    return pause <= SHORT_WAIT and earlier_tries < MOST_BRIEF_WAITS


def given_up(reason: str) -> str:
    """The reason for a wait, without its word on how the wait would end."""
    return f"It stopped rather than wait. {_PROMISE.sub('', reason)}"


def patrol_interval(quiet_for: timedelta, *, any_live: bool) -> timedelta:
    """The longer nothing has happened in a repository, the less often it is looked at."""
    if any_live:
        return timedelta(seconds=30)
    return min(max(quiet_for / 10, timedelta(seconds=10)), SELDOMEST_LOOK)


def rest_after(pull_requests: int) -> timedelta:
    """A look at many takes many requests, so it comes more rarely."""
    return min(pull_requests // MANY * REST_FOR_MANY, SELDOMEST_LOOK)
