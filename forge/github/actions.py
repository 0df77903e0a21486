"""What a failed check has to say, and running it again."""

import re
from collections.abc import Sequence
from contextlib import suppress

from forge.errors import ForgeError, NotFound, Refused
from forge.github.checks import handles
from forge.snapshots import Check
from forge.transport import Transport

READ_BYTES = 2**20
LOG_CHARACTERS = 2**16
_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*[A-Za-z]|[\r\0]", re.M)
_UP_TO_LAST_ERROR = re.compile(r".*^##\[error\][^\n]*", re.S | re.M)


def check_log(http: Transport, repo: str, check: Check) -> str:
    run, job = handles(check)
    parts = [check.summary]
    if run and job:
        try:
            if log := _tidy(http.tail(f"{repo}/actions/jobs/{job}/logs", READ_BYTES)):
                return log
        except ForgeError as error:  # it has expired, or its store cannot be reached from here
            parts.append(f"The job's log is not available: {error}")
    if job:
        with suppress(NotFound):
            output = http.get(f"{repo}/check-runs/{job}")["output"]
            parts += [output["title"], output["summary"], output["text"]]
    return "\n\n".join(dict.fromkeys(filter(None, parts)))[-LOG_CHARACTERS:]


def _tidy(raw: bytes) -> str:
    """The runner's cleaning up comes after the error, and would crowd it out."""
    text = _NOISE.sub("", raw.decode(errors="replace"))
    found = _UP_TO_LAST_ERROR.match(text)
    return (found[0] if found else text).strip()[-LOG_CHARACTERS:]


def rerun(http: Transport, repo: str, checks: Sequence[Check]) -> bool:
    started = False
    for run in dict.fromkeys(filter(None, (handles(check)[0] for check in checks))):
        with suppress(Refused, NotFound):  # it is too old or still running, or the token lacks the right
            http.write("POST", f"{repo}/actions/runs/{run}/rerun-failed-jobs")
            started = True
    return started
