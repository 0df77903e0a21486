"""From two agents' verdicts to a plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tasks.rules.answers import Verdict

MAX_WAVE_ISSUES = 40  # so that the verdicts fit in one answer
_SIZES = ("s", "m", "l")
_RISKS = ("low", "med", "high")


def into_waves(sizes: Mapping[int, int], budget: int) -> list[list[int]]:
    """Whole issues only. One that is over the budget by itself gets a wave of its own."""
    waves: list[list[int]] = []
    room = 0
    for number, size in sizes.items():
        if not waves or size > room or len(waves[-1]) == MAX_WAVE_ISSUES:
            waves.append([])
            room = budget
        waves[-1].append(number)
        room -= size
    return waves


@dataclass(frozen=True)
class Opinion:
    agent: str
    identity: str
    verdict: Verdict | None


@dataclass(frozen=True)
class Decision:
    outcome: Literal["scheduled", "declined", "contested"]
    reason: str
    tracker: bool = False
    complexity: str = "m"
    risk: str = "med"
    depends_on: tuple[int, ...] = ()
    paths: tuple[str, ...] = ()


def _said(opinion: Opinion) -> str:
    if not opinion.verdict:
        return f"{opinion.agent} gave no verdict."
    return f"{opinion.agent} says {'yes' if opinion.verdict.worth_doing else 'no'}: {opinion.verdict.reason}"


def reconcile(first: Opinion, second: Opinion) -> Decision:
    one, other = first.verdict, second.verdict
    both = f"{_said(first)} {_said(second)}"
    if not one or not other or one.worth_doing != other.worth_doing:
        return Decision("contested", both)
    if one.worth_doing:
        return Decision(
            "scheduled",
            one.reason,
            complexity=max(one.complexity, other.complexity, key=_SIZES.index),
            risk=max(one.risk, other.risk, key=_RISKS.index),
            depends_on=tuple(sorted({*one.depends_on, *other.depends_on} - {one.issue})),
            paths=tuple(sorted({*one.paths, *other.paths})),
        )
    if first.identity == second.identity:
        return Decision("contested", f"A fallback made both verdicts one agent's, too little to decline on. {both}")
    return Decision("declined", both, tracker=one.tracker or other.tracker)


def in_order(plans: Mapping[int, Decision], waiting: Mapping[int, Sequence[int]]) -> dict[int, list[int]]:
    """Cheapest first with dependencies ahead, each issue with the dependencies that it keeps.

    `waiting` holds the dependencies of issues that were planned before. An edge that would close a cycle is cut.
    """
    cheapest = sorted(plans, key=lambda number: (_SIZES.index(plans[number].complexity), number))
    edges = {number: list(needs) for number, needs in waiting.items() if number not in plans}
    for number in cheapest:
        edges[number] = [need for need in plans[number].depends_on if number not in _reachable(need, edges)]
    ordered: dict[int, list[int]] = {}
    for number in cheapest:
        ordered |= {found: edges[found] for found in _reachable(number, edges) if found in plans}
    return ordered


def _reachable(start: int, edges: Mapping[int, Sequence[int]]) -> Iterator[int]:
    """`start` and all that it needs, each after its own needs."""
    seen, stack = {start}, [(start, iter(edges.get(start, ())))]
    while stack:
        number, needs = stack[-1]
        if (need := next((n for n in needs if n not in seen), None)) is None:
            stack.pop()
            yield number
        else:
            seen.add(need)
            stack.append((need, iter(edges.get(need, ()))))
