"""The findings of one pull request: their identity across rounds, their answers, and deadlock."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tasks.rules.answers import Disposition, Point

DEADLOCK_AT = 2
ANSWERED = ("fixed", "refuted", "followup")


@dataclass(frozen=True)
class Entry:
    number: int
    severity: str
    title: str
    detail: str
    file: str
    line: int | None
    in_scope: bool
    round: int
    status: str  # open, noted, cleared, or one of ANSWERED
    reasoning: str = ""
    reraised: int = 0

    @property
    def ref(self) -> str:
        return f"F{self.number}"

    @property
    def blocks(self) -> bool:
        return self.status == "open"

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file


def subject(title: str, file: str) -> str:
    """The same for two raisings of one point, whatever their case, punctuation, severity tag or line."""
    untagged = re.sub(r"^\s*\[[\w -]{1,20}\]", "", unicodedata.normalize("NFKC", title).casefold())
    words = "".join(" " if unicodedata.category(letter)[0] in "PZC" else letter for letter in untagged).split()
    return f"{' '.join(words)} @ {re.sub(r':[0-9-]+$', '', file).removeprefix('./')}"


def _number(ref: str | None) -> int | None:
    cited = re.fullmatch(r"\W*f?(\d{1,6})\W*", ref or "", re.I)
    return int(cited[1]) if cited else None


def _standing(point: Point) -> str:
    if not point.in_scope:
        return "followup"
    return "open" if point.severity == "blocking" else "noted"


def after_review(ledger: Sequence[Entry], points: Iterable[Point], round_number: int) -> list[Entry]:
    """The review's blockers replace the open ones, so leaving one out clears it."""
    before = {entry.number: entry for entry in ledger}
    by_subject = {subject(entry.title, entry.file): entry.number for entry in ledger}
    raised: dict[int, Entry] = {}
    last = max(before, default=0)
    for point in points:
        cited = _number(point.repeats)
        number = cited if cited in before else by_subject.get(subject(point.title, point.file))
        if number is None or number in raised:  # a second point on one subject must not hide the first
            number = last = last + 1
        status, earlier = _standing(point), before.get(number)
        fields = point.model_dump(exclude={"repeats"})
        raised[number] = Entry(number=number, round=round_number, status=status, **fields)
        if earlier:
            disputed = status == "open" and earlier.status in ANSWERED
            raised[number] = replace(raised[number], reasoning=earlier.reasoning, reraised=earlier.reraised + disputed)
    cleared = {number: replace(entry, status="cleared") for number, entry in before.items() if entry.blocks}
    return list((before | cleared | raised).values())


def after_response(ledger: Sequence[Entry], dispositions: Sequence[Disposition], *, committed: bool) -> list[Entry]:
    """A point stays open if its answer is missing or ambiguous, a fix with no commit, or a refusal with no argument."""

    def answered(entry: Entry) -> Entry:
        given = [d for d in dispositions if _number(d.finding) == entry.number]
        if entry.status not in ("open", "noted") or len({d.action for d in given}) != 1:
            return entry
        holds = committed if given[0].action == "fixed" else bool(given[0].reasoning.strip())
        return replace(entry, status=given[0].action, reasoning=given[0].reasoning) if holds else entry

    return [answered(entry) for entry in ledger]


def deadlocked(ledger: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in ledger if entry.blocks and entry.reraised >= DEADLOCK_AT]
