"""Stays with a run until it stops moving, showing progress, with workers of its own if the service is not up."""

import signal
import time
from contextlib import ExitStack

import click
from rich.console import Console
from rich.live import Live

from spar_web.cli import report
from spar_web.cli.base import say
from tasks.engine.presence import service_workers
from tasks.engine.worker import DEFAULT_SLOTS, LocalWorker
from tasks.models import Event, Run
from tasks.operations.progress import is_moving
from tasks.rules.states import LIVE

POLL_SECONDS = 0.05
REDRAW_SECONDS = 0.5


class Log:
    """Prints each of the run's events once."""

    def __init__(self, run: Run, console: Console) -> None:
        self._events = Event.objects.filter(item__runs=run, at__gte=run.created_at).order_by("pk")
        self._console = console
        self._seen = 0

    def catch_up(self) -> None:
        new = self._events.filter(pk__gt=self._seen).values_list("pk", "item__issue__number", "text")
        for pk, number, text in new:
            self._console.print(report.event_line(number, text), soft_wrap=True)
            self._seen = pk


def watch(run: Run, command_slots: int | None = None, *, parting: bool = True) -> bool:
    """Returns whether a person interrupted it. With `parting`, they are then told how to go on."""
    console = Console(stderr=True, highlight=False)
    log = Log(run, console)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # under nohup it stays ignored
            signal.signal(number, signal.default_int_handler)
    worker = None
    if is_moving(run):
        slots = sum(serving.slots for serving in service_workers())
        where = f"in the service, which has {slots} slots" if slots else f"on {run.slots or DEFAULT_SLOTS} slots"
        say(f"Run {run.pk} takes up {run.items.filter(state__in=LIVE).count()} of the open issues, {where}.")
    try:
        with ExitStack() as stack:
            live = (
                stack.enter_context(Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False))
                if console.is_terminal
                else None
            )
            drawn = 0.0
            while is_moving(run):
                if time.monotonic() - drawn > REDRAW_SECONDS:
                    if not worker and not service_workers():
                        worker = stack.enter_context(LocalWorker(run.slots, command_slots, run))
                    if worker and not worker.healthy:
                        raise click.ClickException("The worker stopped. Its work is kept; repeat the command to go on.")
                    log.catch_up()
                    if live:
                        live.update(report.progress_view(run, console.height), refresh=True)
                    drawn = time.monotonic()
                time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        left = "Its work is kept; repeat the command to go on" if worker else "It goes on in the service"
        if parting:
            say(f"Left run {run.pk}. {left}. To end it: `spar-web cancel {run.pk}`.")
        return True
    log.catch_up()
    return False
