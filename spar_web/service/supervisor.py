"""Keeps each part running as a process of its own."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
STEADY_SECONDS = 60


def pause_after(last_pause: float, lived: float) -> float:
    if not last_pause or lived >= STEADY_SECONDS:
        return FIRST_PAUSE_SECONDS
    return min(2 * last_pause, LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Part:
    command: str
    options: Sequence[str] = ()
    descriptors: Sequence[int] = ()
    delay: float = 0


@contextmanager
def supervised(parts: Sequence[Part]) -> Iterator[None]:
    """Runs the parts while the block is open, and leaves it only once they have all ended."""
    lifeline, held = os.pipe()
    closing = threading.Event()
    keepers = [threading.Thread(target=_keep, args=(part, lifeline, closing)) for part in parts]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        closing.set()
        os.close(held)
        for keeper in keepers:
            keeper.join()
        os.close(lifeline)


def _keep(part: Part, lifeline: int, closing: threading.Event) -> None:
    pause = 0.0
    while not closing.wait(pause or part.delay):
        started = time.monotonic()
        ending = _run(part, lifeline)
        pause = pause_after(pause, time.monotonic() - started)
        if not closing.is_set():
            log.warning("The %s process %s. It starts again in %g s.", part.command, ending, pause)


def _run(part: Part, lifeline: int) -> str:
    argv = [sys.executable, sys.argv[0], part.command, *part.options, f"--lifeline={lifeline}"]
    try:
        # In its own session, Ctrl-C does not reach its git commands, whose death would fail an issue.
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, pass_fds=[lifeline, *part.descriptors], start_new_session=True
        )
    except OSError as error:
        return f"could not start ({error.strerror})"
    status = process.wait()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
