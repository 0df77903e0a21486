"""`demo`."""

import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path

import click

from spar_web.cli.base import say
from spar_web.service.lifeline import stop_on_signals


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For the pages.  [default: any free port]")
@click.option("--exit", "then_exit", is_flag=True, help="Stop once the run ends.")
def demo(port: int, then_exit: bool) -> None:
    """Work a sample repository with two scripted agents.

    It needs no account and costs nothing. All that it makes is in a temporary folder, which it deletes.
    """
    from spar_web import environment
    from spar_web.bootstrap import prepare

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the folder goes even during start-up
    with tempfile.TemporaryDirectory(prefix="spar-demo-", ignore_cleanup_errors=True) as folder:
        for name in environment.VARIABLES:
            os.environ.pop(name, None)
        os.environ["SPAR_HOME"] = str(Path(folder) / "home")
        prepare(pages=True)
        sys.exit(_show(Path(folder).resolve(), port, then_exit))


def _show(folder: Path, port: int, then_exit: bool) -> int:
    from django.conf import settings

    from spar_web.cli import report
    from spar_web.cli.watch import watch
    from spar_web.demo import sample
    from spar_web.service import address, links, web
    from tasks.engine.worker import LocalWorker
    from tasks.operations import runs
    from tasks.operations.authority import Actor, acting_as
    from tasks.rules.needs import Role
    from tasks.rules.states import TROUBLED

    settings.DEMO = True
    with address.listening(port) as listener, LocalWorker(), acting_as(Actor("demo", Role.ADMIN, "command")):
        repository = sample.create(folder)
        web.start(listener)
        say(f"{' and '.join(repository.config.pair)} are scripts, not models: they read their lines from a file.")
        say("The rest is real: the worker, git, the sample's tests and the review loop.")
        say(f"\nWatch it in a browser: {links.sign_in_link()}&next=/runs/1\n")
        run = runs.start(runs.Request(repository))
        if watch(run, parting=False):
            return 130
        report.print_run(run)
        if not then_exit:
            stop = stop_on_signals()
            say(f"\nSettle the disagreement and merge the rest, in the inbox: {links.sign_in_link()}")
            say(f"The branches: git -C {repository.url} log --all --graph --stat")
            say(f"Commands reach it after: export SPAR_HOME={shlex.quote(os.environ['SPAR_HOME'])}")
            say("Ctrl-C ends the demo and deletes it. For a repository of your own: `spar-web repo add`.")
            stop.wait()
        return int(run.items.filter(state__in=TROUBLED).exists())


COMMANDS = [demo]
