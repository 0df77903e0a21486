"""The long-running parts."""

import signal
import threading

import click

from spar_web.cli.base import command_slots_option, prepared, say, slots_option


@click.command()
@slots_option
@command_slots_option
@prepared
def worker(slots: int | None, command_slots: int | None) -> None:
    """Run a worker."""
    from tasks.engine.worker import LocalWorker

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with LocalWorker(slots, command_slots) as running:
        say("The worker is ready.")
        while not stop.wait(0.5):
            if not running.healthy:
                raise click.ClickException("The worker stopped by itself; the log above says why.")


COMMANDS = [worker]
