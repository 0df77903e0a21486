"""How long to wait, and for how long a command stays to watch."""

from datetime import datetime, timedelta

from tasks.rules.states import Wait

SHORT_WAIT = timedelta(seconds=60)
LONGEST_PAUSE_SECONDS = 900
_FIRST_PAUSE_SECONDS = {Wait.LOGIN: 120, Wait.QUOTA: 300, Wait.DISK: 120, Wait.DEPENDENCY: 120, Wait.PROVIDER: 15}


def next_try(wait: Wait, earlier_tries: int, now: datetime, stated: datetime | None = None) -> datetime:
    """`stated` is the time that the other side gave. One in the past must not make a busy loop."""
    if stated and stated > now:
        return stated + timedelta(seconds=1)
    seconds = _FIRST_PAUSE_SECONDS.get(wait, 2) * 2 ** min(earlier_tries, 10)
    return now + timedelta(seconds=min(seconds, LONGEST_PAUSE_SECONDS))
