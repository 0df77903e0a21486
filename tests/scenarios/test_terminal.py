"""What a person at a terminal sees."""

import os
import pty
import subprocess
from contextlib import suppress

from tests.support.service import MANAGE


def at_terminal(service, typed, *args):
    keyboard, terminal = pty.openpty()
    env = service.env | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([*MANAGE, *args], env=env, stdin=terminal, stdout=terminal, stderr=terminal) as command:
        os.close(terminal)
        os.write(keyboard, typed.encode())
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error
            while chunk := os.read(keyboard, 4096):
                shown += chunk
    os.close(keyboard)
    return command.returncode, shown.decode()


def test_the_first_run_previews_what_it_may_do_and_asks_once(local, service, agents):
    service.add(local)
    local.issue("Add a [red]greeting")

    status, shown = at_terminal(service, "n\n", "run", service.NAME)

    assert (status, agents.calls, service.states()) == (1, [], {})
    for text in (
        "#1 Add a [red]greeting",
        "200 agent calls or $100",
        "up to 1 pull request",
        "commented on and closed",
    ):
        assert text in shown

    status, shown = at_terminal(service, "y\n", "run", service.NAME)

    assert (status, service.states()) == (0, {1: "approved"})
    assert "Run 1 on project: 1 approved." in shown

    local.issue("Another")
    status, shown = at_terminal(service, "", "run", service.NAME)

    assert status == 0
    assert "Start?" not in shown
