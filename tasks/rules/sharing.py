"""Which job gets a free slot."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, TypeVar

K = TypeVar("K")
Owner = tuple[str, int]

# With this many slotfuls of items left to start, fix rounds are put by, to fill the slots at the very end.
ENDING_SLOTFULS = 3


class Stage(IntEnum):
    """How far an item has come. The earlier the stage, the more calls may still follow."""

    SHARED = 0  # triage, and whatever else a whole wave or an errand waits for
    CHECKOUT = 1
    UNSTARTED = 2  # checked out, with no agent's work yet
    FIRST_REVIEW = 3
    FIXING = 4
    LATER_REVIEW = 5


class Line(NamedTuple):
    """Jobs that are alike in all that decides their turn. They are either all running or all due."""

    first: int  # the oldest one's id
    jobs: int
    running: bool
    lane: str
    step: str
    stage: Stage
    repository: int
    run: int
    scheduled: bool = False
    run_slots: int | None = None
    agent: str = ""  # known once a job has tried to start its call
    agent_slots: int | None = None
    foreign: bool = False  # running for another command's run: it fills caps, but none of these slots

    @property
    def party(self) -> tuple[bool, int]:
        return self.scheduled, self.repository

    @property
    def needs_slot(self) -> bool:
        return self.lane == "agent"


@dataclass(frozen=True)
class Caps:
    slots: int  # of the workers that could take these jobs
    overall: int | None = None
    of_repository: Mapping[int, int | None] = field(default_factory=dict)

    def on(self, line: Line) -> tuple[int | None, ...]:
        """The caps on all, on its repository, on its run and on its agent."""
        return self.overall, self.of_repository.get(line.repository), line.run_slots, line.agent_slots

    def binding(self, line: Line) -> bool:
        """Whether two workers must not choose this line at the same moment."""
        return line.needs_slot and any(self.on(line))


def window(slots: int) -> int:
    """A checkout is made only a little ahead of a free slot, so that it is fresh and the disk holds few."""
    return slots + max(2, slots // 4)


def _count(lines: Iterable[Line], keys: Callable[[Line], Iterable[K]]) -> Counter[K]:
    counts: Counter[K] = Counter()
    for line in lines:
        for key in keys(line):
            counts[key] += line.jobs
    return counts


def _least(*caps: int | None) -> int:
    return min(filter(None, caps))


def _owners(line: Line) -> tuple[Owner, Owner]:
    return ("repository", line.repository), ("run", line.run)


def _is_unstarted(line: Line) -> bool:
    return line.stage <= Stage.UNSTARTED and not (line.running and line.needs_slot)


class _Ahead(NamedTuple):
    """The jobs that have a checkout, and hold a slot or are about to want one."""

    jobs: Counter[Owner]
    unstarted: Counter[Owner]
    usable: int


class Rota:
    """Remembers whose turn it last was. Without that, of two repositories on one slot the older would always win."""

    def __init__(self) -> None:
        self._turns: dict[Owner, int] = {}
        self._count = 0

    def note(self, line: Line, present: Iterable[Line]) -> None:
        self._count += 1
        kept = {owner for other in present for owner in _owners(other)}
        self._turns = {owner: turn for owner, turn in self._turns.items() if owner in kept}
        self._turns |= dict.fromkeys(_owners(line), self._count)

    def last(self, owner: Owner) -> int:
        return self._turns.get(owner, 0)


class Standing:
    """All the jobs that are running or due, at one moment."""

    def __init__(self, lines: Sequence[Line], caps: Caps) -> None:
        self._all, self._caps = lines, caps
        self._lines = [line for line in lines if not line.foreign]
        self._slots = _least(caps.slots, caps.overall)

    def open_lines(self, lane: str) -> list[Line]:
        """Those whose first job may start now."""
        return [line for line in self._lines if line.lane == lane and not line.running and self._has_room(line)]

    def next(self, lane: str, rota: Rota) -> Line | None:
        """People's requests first; then the repository, and in it the run, that has least; then by stage."""
        running = _count((line for line in self._all if line.running and line.lane == lane), _owners)

        def turn(line: Line) -> tuple[int, ...]:
            is_checkout = line.stage == Stage.CHECKOUT
            has = self._ahead[True].jobs if is_checkout else running
            shares = [value for owner in _owners(line) for value in (has[owner], rota.last(owner))]
            return is_checkout, line.scheduled, *shares, self._rank(line), line.first

        return min(self.open_lines(lane), key=turn, default=None)

    def _rank(self, line: Line) -> int:
        """Started work first, until what is left to start would finish last and alone."""
        if line.stage == Stage.SHARED or not line.needs_slot:
            return min(line.stage, Stage.CHECKOUT)
        if not self._is_ending(line):
            return 1 + (line.stage == Stage.UNSTARTED)
        if line.stage == Stage.FIRST_REVIEW and not self._is_ending(line, slotfuls=1):
            return 1  # most items end with it
        return line.stage

    def _is_ending(self, line: Line, slotfuls: int = ENDING_SLOTFULS) -> bool:
        return self._unstarted[line.party] <= slotfuls * (self._share(line) - 1)

    @cached_property
    def _unstarted(self) -> Counter[tuple[bool, int]]:
        early = (line for line in self._lines if line.stage != Stage.SHARED and _is_unstarted(line))
        return _count(early, lambda line: [line.party])

    @cached_property
    def _parties(self) -> Counter[bool]:
        """How many repositories have scheduled work in line, and how many a person's."""
        parties = {line.party for line in self._lines if line.needs_slot or line.stage == Stage.CHECKOUT}
        return Counter(scheduled for scheduled, _ in parties)

    def _share(self, line: Line) -> int:
        """The slots that its repository can count on. Scheduled work has none while a person's is in line."""
        if line.scheduled and self._parties[False]:
            return 0
        return min(self._slots // max(self._parties[line.scheduled], 1), self._most(line))

    def _most(self, line: Line) -> int:
        return _least(self._slots, self._caps.of_repository.get(line.repository), line.run_slots)

    @cached_property
    def _calls(self) -> Counter[object]:
        """Those that are running: under None all of them, and then by owner and by agent."""
        calls = (line for line in self._all if line.running and line.needs_slot)
        return _count(calls, lambda call: (None, *_owners(call), call.agent))

    def _has_room(self, line: Line) -> bool:
        if line.stage == Stage.CHECKOUT:
            return self._may_check_out(line)
        if not self._caps.binding(line):
            return True
        caps = zip(self._caps.on(line), (None, *_owners(line), line.agent), strict=True)
        return all(not cap or self._calls[whose] < cap for cap, whose in caps)

    @cached_property
    def _ahead(self) -> dict[bool, _Ahead]:
        """By whether the one who asks is scheduled: a person's work does not count the scheduled."""
        ahead = [
            line
            for line in self._lines
            if line.step != "judge"
            and (line.needs_slot or line.stage == Stage.UNSTARTED or (line.stage == Stage.CHECKOUT and line.running))
        ]
        return {True: self._tally(ahead), False: self._tally([line for line in ahead if not line.scheduled])}

    def _tally(self, lines: Sequence[Line]) -> _Ahead:
        return _Ahead(_count(lines, _owners), _count(filter(_is_unstarted, lines), _owners), self._usable(lines))

    def _may_check_out(self, line: Line) -> bool:
        ahead, (repository, run), share = self._ahead[line.scheduled], _owners(line), self._share(line)
        if self._is_ending(line) and ahead.unstarted[repository] < share:
            return True
        in_run, in_repository = ahead.jobs[run], ahead.jobs[repository]
        if in_run >= window(self._most(line)):
            return False
        # A person's latest request gets one checkout at once, however many the earlier ones hold.
        is_fresh = not in_run and not line.scheduled and line.run == self._newest_runs[line.party]
        if in_run < share and (in_repository < share or is_fresh):
            return True
        cap = self._caps.of_repository.get(line.repository)
        return not (cap and in_repository >= window(cap)) and ahead.usable < window(self._slots)

    @cached_property
    def _newest_runs(self) -> dict[tuple[bool, int], int]:
        return {line.party: line.run for line in sorted(self._lines, key=lambda line: line.run)}

    def _usable(self, lines: Sequence[Line]) -> int:
        """What a cap keeps from running leaves room for others."""
        of_run = {line.run: line for line in lines}
        by_repository: Counter[int] = Counter()
        for run, jobs in _count(lines, lambda line: [line.run]).items():
            line = of_run[run]
            by_repository[line.repository] += _least(jobs, line.run_slots)
        return sum(_least(jobs, self._caps.of_repository.get(pk)) for pk, jobs in by_repository.items())
