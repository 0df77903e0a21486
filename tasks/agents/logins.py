"""An agent's credentials: the settings folder that the service keeps for it, and the keys that it is passed."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tasks import home
from tasks.agents.roster import Agent
from tasks.rules.secrets import SECRET_NAME

MAX_CREDENTIAL_BYTES = 2**20
SHORTEST_TOKEN = 16


def settings_folder(agent: Agent) -> Path:
    return home.agent_settings(agent.config.preset or agent.name)


def credential_files(agent: Agent) -> list[Path]:
    """The agent can write its folder, so a link there may lead anywhere and is never followed."""
    files = (settings_folder(agent) / name for name in agent.config.credential_files)
    return [file for file in files if not file.is_symlink() and file.is_file()]


def passed_key(agent: Agent, also_passed: list[str]) -> str:
    """The variable whose key pays for this agent, or nothing where its login does."""
    passed = {*agent.config.env, *also_passed}
    return next((name for name in agent.config.key_variables if name in passed and os.environ.get(name)), "")


def login_tokens(agent: Agent) -> list[str]:
    tokens: list[str] = []
    for file in credential_files(agent):
        with suppress(OSError, ValueError, RecursionError), file.open("rb") as opened:
            tokens += _tokens(json.loads(opened.read(MAX_CREDENTIAL_BYTES)))
    return tokens


def _tokens(table: Any) -> Iterator[str]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if isinstance(value, str) and len(value) >= SHORTEST_TOKEN and SECRET_NAME.search(key):
            yield value
        yield from _tokens(value)
