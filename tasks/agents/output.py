"""Output adapters: from a CLI's stdout to its reply, its usage and its trouble.

Trouble is read from the CLI's own error events only, never from words in the conversation.
"""

import json
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from tasks.rules.answers import MAX_ANSWER_CHARS
from tasks.rules.config import AgentConfig
from tasks.rules.states import Wait

LONGEST_RESET = timedelta(days=32)


@dataclass
class Reading:
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    error: str = ""
    outage: Wait | None = None
    retry_at: datetime | None = None  # when the provider says that the outage ends


def _at(event: Any, path: str) -> Any:
    for key in path.split("."):
        event = event.get(key) if isinstance(event, dict) else None
    return event


def _count(event: Any, *paths: str) -> int:
    return sum(value for path in paths if isinstance(value := _at(event, path), int) and 0 <= value < 2**40)


def _plausible(timestamp: float) -> datetime | None:
    soon = 0 < timestamp < (datetime.now(UTC) + LONGEST_RESET).timestamp()
    return datetime.fromtimestamp(timestamp, UTC) if soon else None


def _stated_reset(message: str) -> datetime | None:
    """Codex gives local time, cut to the minute, and leaves out the date if it is today's."""
    if found := re.search(r"try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", message, re.I):
        day = found[1] + found[2] if found[1] else f"{datetime.now():%b %d, %Y}"
        with suppress(ValueError, OverflowError):
            return _plausible(datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p").timestamp() + 60)
    return None


class TextOutput:
    def __init__(self, config: AgentConfig) -> None:
        self.config = config
        self.reading = Reading()
        self._lines: deque[str] = deque()
        self._size = 0

    @property
    def reply(self) -> str:
        return "".join(self._lines)

    def feed(self, line: str) -> None:
        self._keep(line)

    def _keep(self, text: str, *, alone: bool = False) -> None:
        if alone:
            self._lines.clear()
            self._size = 0
        self._lines.append(text)
        self._size += len(text)
        while self._size - len(self._lines[0]) > MAX_ANSWER_CHARS:
            self._size -= len(self._lines.popleft())


class EventOutput(TextOutput):
    def feed(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return
        if isinstance(event, dict):
            self._take(event)

    def _take(self, event: dict[str, Any]) -> None:
        matches = all(str(_at(event, path)) == wanted for path, wanted in self.config.message_match.items())
        if matches and isinstance(text := _at(event, self.config.message_path), str):
            self._keep(f"{text}\n")


class ClaudeOutput(EventOutput):
    _OUTAGES = {
        "authentication_failed": Wait.LOGIN,
        "billing_error": Wait.QUOTA,
        "rate_limit": Wait.QUOTA,
        "server_error": Wait.PROVIDER,
    }
    _last_error = ""
    _resets_at = 0

    def _take(self, event: dict[str, Any]) -> None:
        if event.get("type") == "assistant":
            self._last_error = str(event.get("error") or "")
        if event.get("type") == "rate_limit_event":
            rejected = _at(event, "rate_limit_info.status") == "rejected"
            self._resets_at = _count(event, "rate_limit_info.resetsAt") if rejected else 0
        if event.get("type") != "result":
            return
        kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        cost = event.get("total_cost_usd")
        self.reading = Reading(
            input_tokens=_count(event.get("usage"), *kinds),
            output_tokens=_count(event, "usage.output_tokens"),
            cost_usd=cost if isinstance(cost, int | float) and 0 <= cost < 1e9 else None,
        )
        structured, said = event.get("structured_output"), str(event.get("result") or "")
        self._keep(said if structured is None else json.dumps(structured, ensure_ascii=False), alone=True)
        if event.get("is_error"):
            self.reading.error = said or str(event.get("subtype"))
            self.reading.outage = self._OUTAGES.get(self._last_error)
            if self.reading.outage == Wait.QUOTA:
                self.reading.retry_at = _plausible(self._resets_at)


class CodexOutput(EventOutput):
    # Its final error event holds only a message. The first pattern that fits decides.
    _OUTAGES = (
        (re.compile(r"status:? 40[13]|refresh token|log ?in again|sign in again", re.I), Wait.LOGIN),
        (re.compile(r"usage limit|quota exceeded|status:? 429", re.I), Wait.QUOTA),
        (re.compile(r'status:? 4\d\d|"invalid_request_error"', re.I), None),  # asking again would not cure it
        (
            re.compile(r"high demand|at capacity|status:? 5\d\d|disconnected|error sending request|connection", re.I),
            Wait.PROVIDER,
        ),
    )

    def _take(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "item.completed" and _at(event, "item.type") == "agent_message":
            self._keep(str(_at(event, "item.text") or ""), alone=True)
        elif kind == "turn.completed":
            self.reading = Reading(_count(event, "usage.input_tokens"), _count(event, "usage.output_tokens"))
        elif kind == "turn.failed":
            said = str(_at(event, "error.message") or "The turn failed.")
            outage = next((wait for pattern, wait in self._OUTAGES if pattern.search(said)), None)
            self.reading = Reading(error=said, outage=outage, retry_at=_stated_reset(said) if outage else None)


def adapter_for(config: AgentConfig) -> TextOutput:
    adapters = {"jsonl": EventOutput, "claude": ClaudeOutput, "codex": CodexOutput}
    return adapters.get(config.output, TextOutput)(config)
