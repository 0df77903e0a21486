"""One call to one agent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasks.agents import logins
from tasks.agents.cell import Cell, passed, transcript
from tasks.agents.command import expand, fill, names
from tasks.agents.output import Reading, adapter_for
from tasks.agents.process import Limits, Stream
from tasks.agents.roster import Agent
from tasks.agents.toolchains import installation_of
from tasks.rules.errors import Failure

MAX_ARGUMENT_BYTES = 131_071  # Linux refuses a longer one


@dataclass(frozen=True)
class Request:
    prompt: str
    schema: dict[str, Any]
    effort: str
    may_edit: bool
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Result:
    reply: str
    reading: Reading
    seconds: float
    error: str  # why the CLI itself failed, or nothing
    timed_out: bool


def takes_schema(agent: Agent) -> bool:
    return names(agent.config.command, "schema") or names(agent.config.command, "schema_file")


def settings_for(agent: Agent, scratch: Path) -> tuple[dict[str, str], list[Path]]:
    """The variable that points the CLI at the service's settings folder, and what it must be able to write."""
    if not agent.config.settings_variable:
        return {}, []
    folder = logins.settings_folder(agent)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not agent.config.private_settings:
        return {agent.config.settings_variable: str(folder)}, [folder]
    private, credentials = scratch / "settings", logins.credential_files(agent)
    private.mkdir()
    for file in credentials:
        (private / file.name).symlink_to(file)
    return {agent.config.settings_variable: str(private)}, credentials


def _argv(agent: Agent, request: Request, cell: Cell, scratch: Path, values: dict[str, str]) -> list[str]:
    config, schema = agent.config, json.dumps(request.schema)
    (scratch / "schema.json").write_text(schema)
    values = values | {"prompt": request.prompt, "schema": schema, "schema_file": str(scratch / "schema.json")}
    if names(config.command, "prompt") and len(request.prompt.encode()) > MAX_ARGUMENT_BYTES:
        raise Failure(
            f"The prompt is too long to pass as an argument. Take {{prompt}} out of agents.{agent.name}.command, so "
            "that it travels on standard input."
        )
    mode = ("edit" if request.may_edit else "read") + ("" if cell.enforced else "_unconfined")
    modes: dict[str, list[str]] = dict(config.modes.items())
    return [agent.binary, *expand(config.command[1:], values, {"{mode}": modes.get(mode, []), "{args}": config.args})]


def invoke(agent: Agent, request: Request, cell: Cell, transcript_file: Path) -> Result:
    config, output = agent.config, adapter_for(agent.config)
    with cell.scratch() as scratch, transcript(transcript_file) as log:

        def emit(stream: Stream, line: str) -> None:
            log.add(stream, line)
            if stream == "stdout":
                output.feed(line)

        values = {"model": config.model, "effort": request.effort, "cwd": str(cell.tree), "scratch": str(scratch)}
        settings, own = settings_for(agent, scratch)
        fixed = {name: fill(value, values) for name, value in config.set_env.items()}
        ended = cell.run(
            _argv(agent, request, cell, scratch, values),
            scratch,
            Limits(config.timeout, config.idle_timeout),
            emit,
            may_edit=request.may_edit,
            stdin="" if names(config.command, "prompt") else request.prompt,
            env={**fixed, **passed(config.env), **settings, **request.variables},
            programs=installation_of(Path(agent.binary)),
            own=own,
            readable=config.readable,
            writable=config.writable,
        )
    error = ended.cut_short or (output.reading.error and f"failed: {output.reading.error[:500]}")
    if ended.status and not error:
        error = f"exited with status {ended.status}: {log.tail[-500:] or 'it printed nothing'}"
    return Result(output.reply, output.reading, ended.seconds, " ".join(error.split()), bool(ended.cut_short))
