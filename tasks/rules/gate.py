"""The one gate for text that leaves: scrub, clip, make inert, verify."""

import re
import textwrap
from dataclasses import dataclass

from tasks.rules.config import Style
from tasks.rules.errors import Failure
from tasks.rules.markdown import CODE_SPAN, visible_characters
from tasks.rules.secrets import Secrets

BREAK = "\u200b"  # a zero-width space: the word reads the same and triggers nothing
FORGE_TITLE_LIMIT = 200
FORGE_BODY_LIMIT = 60_000

_DASH = re.compile(r" ?[\u2012-\u2015\u2e3a\u2e3b]+(?: [\u2012-\u2015\u2e3a\u2e3b]+)* ?")
_VENDOR = r"(?:aider|anthropic|chatgpt|claude|codex|copilot|cursor|devin|gemini|gpt[\w.-]{0,12}|llama|openai|ai)\b"
_ATTRIBUTION = re.compile(
    rf"^(?:(?:co-authored|assisted|generated|signed-off)-by: ?(?:{_VENDOR}"
    r"(?: (?:code|cli|agent|opus|sonnet|haiku|[\d.]+))*(?: <.*>)?|.*<no-?reply@(?:anthropic|openai)\.com>)"
    rf"|\W{{0,8}}(?:generated|written|created|made|built) (?:with|by|using) \[?{_VENDOR}(?: (?:code|cli|codex))?"
    r"(?:\]\(\S*\))?\W{0,4})$",
    re.I,
)
_VENDOR_ADDRESS = re.compile(r"<?no-?reply@(?:anthropic|openai)\.com>?|\U0001f916", re.I)
_TRIGGER = re.compile(
    r"(?<![a-z])(?=(?:clos|fix|resolv|implement|reopen|ref)[a-z]{0,3}[\W_]{0,9}(?:issues? )?"
    r"(?:[\w./-]{0,140}[#!]\d|gh-\d|https?:))\w"
    r"|\[(?=(?:skip|no)[ -](?:ci|actions)\]|(?:ci|actions)[ -]skip\])|-(?=by:|checks:)"
    r"|^[\[(]?(?=wip\b|draft[:\])])\w",
    re.I,
)
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")
_PIECES = re.compile(rf"(?P<code>{CODE_SPAN})|`+|[^`]+")
_MARKUP = re.compile(r"[\\`\[]|<|&(?=#?\w{1,32};)")
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_SENTENCE_END = re.compile(r"[.!?](?= |$)|[\u3002\uff01\uff1f]")


def clip(text: str, budget: int, *, strict: bool = False) -> str:
    """Prefers to end on a sentence. Unless `strict`, it may run a little over to reach one. Zero means no limit."""
    if not budget or len(text) <= budget:
        return text
    reach = budget if strict else budget + min(240, budget)
    ends = [match.end() for match in _SENTENCE_END.finditer(text[: reach + 1]) if match.end() <= reach]
    within = [end for end in ends if end <= budget]
    if within and within[-1] >= budget / 2:
        return text[: within[-1]]
    if len(ends) > len(within):
        return text[: ends[len(within)]]
    if within:
        return text[: within[-1]]
    words = text[: budget + 1].rpartition(" ")[0] or text[:budget]
    return words.rstrip() if strict else f"{words}\u2026"


def _without_triggers(text: str) -> str:
    """No closing keyword, CI switch, forged trailer or draft prefix."""
    return _TRIGGER.sub(rf"\g<0>{BREAK}", text)


def _without_mentions(text: str) -> str:
    return _MENTION.sub(f"@{BREAK}", text)


def _as_text(piece: re.Match[str]) -> str:
    if piece["code"]:
        return _without_mentions(piece[0]) if "|" in piece[0] else piece[0]  # a table would cut the span in two
    return _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), _without_mentions(piece[0]))


@dataclass(frozen=True)
class Gate:
    style: Style
    secrets: Secrets

    def _scrub(self, text: str, *, spare_code: bool = False) -> str:
        lines = [" ".join(line.split()) for line in self.secrets.redact(visible_characters(text)).splitlines()]
        if self.style.ban_ai_attribution:
            lines = [_VENDOR_ADDRESS.sub("", line) for line in lines if not _ATTRIBUTION.match(line)]
        text = " ".join(" ".join(lines).split())
        if self.style.ban_em_dash:
            text = _PIECES.sub(lambda p: p[0] if spare_code and p["code"] else _without_dashes(p[0]), text)
        return self.secrets.redact(text).strip()

    def title(self, text: str) -> str:
        """Idempotent, so that a title read back from the forge passes through unchanged."""
        budget = min(self.style.max_title_chars or FORGE_TITLE_LIMIT, FORGE_TITLE_LIMIT)
        while (tidied := clip(self._scrub(text).strip(", "), budget, strict=True)) != text:
            text = tidied
        return _without_mentions(_without_triggers(text))

    def _inline(self, text: str, budget: int) -> str:
        clipped = clip(self._scrub(text[: 4 * FORGE_BODY_LIMIT], spare_code=True), budget)
        inert = _PIECES.sub(_as_text, _without_triggers(clipped))
        return f"\\{inert}" if inert.startswith(("/", "#", ">", "~", "|", "=", "-", "+")) else inert

    def label(self, text: str) -> str:
        """Someone's words as one line of Markdown that does nothing but read as them."""
        return self._inline(text, self.style.max_title_chars)

    def summary(self, text: str) -> str:
        return self._inline(text, self.style.max_summary_chars)

    def detail(self, text: str) -> str:
        return self._inline(text, self.style.max_detail_chars)

    def body(self, blocks: list[str], ending: str = "") -> str:
        """Joins blocks that are made of gated pieces, shedding whole lines from the end to fit. `ending` stays."""
        budget = min(self.style.max_body_chars or FORGE_BODY_LIMIT, FORGE_BODY_LIMIT)
        text = "\n\n".join(filter(None, blocks))
        if len(text) > budget:
            cut = text.rfind("\n", 0, budget)
            if cut < 0 and 0 < text.find("\n") < FORGE_BODY_LIMIT:
                cut = text.find("\n")
            # A cut inside a line could open a code span, and what it held would come alive.
            kept = text[:cut] if cut > 0 else _without_mentions(clip(text, budget, strict=True)).replace("<", "&lt;")
            text = f"{kept.rstrip()}\n\n(Shortened to fit.)"
        return self.verified(f"{text}\n\n{ending}".strip())

    def commit_message(self, title: str, summary: str, trailers: list[str]) -> str:
        prose = _without_mentions(_without_triggers(clip(self._scrub(summary), self.style.max_summary_chars)))
        wrapped = textwrap.fill(prose, 72, break_long_words=False, break_on_hyphens=False)
        return self.verified("\n\n".join(filter(None, [self.title(title), wrapped, *trailers])) + "\n")

    def verified(self, text: str) -> str:
        if self.secrets.found_in(visible_characters(text).replace("\\", "")) or self.secrets.found_in(text):
            raise Failure("Text for the forge held a known secret, so it was not sent. Read the agent's transcript.")
        return text


def _without_dashes(text: str) -> str:
    ranges_kept = re.sub(r"(?<=\d)[\u2012\u2013](?=\d)|\u2011", "-", text)
    return _DASH.sub(", ", ranges_kept)
