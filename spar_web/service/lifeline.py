"""How a part learns that it should stop."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

GRACE_SECONDS = 25  # a worker takes up to 20 to hand its jobs back


def stop_on_signals() -> threading.Event:
    stop = threading.Event()

    def handle(*_: object) -> None:
        threading.Thread(target=stop.set).start()  # the interrupted thread may hold the event's own lock

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup it stays ignored
            signal.signal(number, handle)
    return stop


@contextmanager
def stop_request(lifeline: int | None) -> Iterator[threading.Event]:
    """The supervisor holds the other end of `lifeline`, so the pipe closes however the supervisor ends.

    A supervised part leads a process group, and then takes it along, with any git command that is still running.
    """
    stop, cut = stop_on_signals(), threading.Event()

    def watch(pipe: int) -> None:
        os.read(pipe, 1)
        cut.set()
        stop.set()
        time.sleep(GRACE_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)

    if lifeline is not None:
        threading.Thread(target=watch, args=(lifeline,), daemon=True).start()
    yield stop
    if cut.is_set():
        os.killpg(os.getpid(), signal.SIGKILL)
