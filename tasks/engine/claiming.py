"""Takes the job whose turn it is, under a lease."""

import uuid
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from django.db import transaction
from django.db.models import Count, Min, Q, QuerySet, Subquery
from django.utils import timezone

from tasks import compiled
from tasks.engine.jobs import MAY_START, STEPS, jobs_of, leased
from tasks.engine.presence import LEASE_END, shunned
from tasks.models import Item, Job, Lane, Limits, Repository, Run
from tasks.rules.errors import UsageError
from tasks.rules.sharing import Caps, Line, Rota, Stage, Standing

MAX_LOST_RACES = 8


def _stage(step: str, of_item: bool, reviewed: bool) -> Stage:
    if STEPS[step].checks_out:
        return Stage.CHECKOUT
    if not of_item:
        return Stage.SHARED
    if reviewed:
        return Stage.LATER_REVIEW if step == "review" else Stage.FIXING
    return Stage.UNSTARTED if step in ("setup", "implement") else Stage.FIRST_REVIEW


@lru_cache(256)  # each claim asks for every repository that has work
def _slots_in(config_text: str) -> int | None:
    try:
        return Repository(config_text=config_text).config.budget.slots
    except UsageError:  # its own steps report that, and the other repositories must go on
        return None


def _alike(worker: str, run: Run | None, now: datetime) -> Any:
    """The jobs that are running or due, in groups."""
    running, due = Q(token__gt=""), Q(due_at__lte=now) & MAY_START
    alike = {
        "running": running,
        "elsewhere": ~Q(worker=worker),
        "of_item": Q(item__isnull=False),
        "reviewed": Q(item__round__gt=0),
        "named": Q(item__named=True),
    }
    columns = ("step", "run__repository", "run", "run__scheduled", "run__slots", "agent", "agent_slots", *alike)
    jobs = Job.objects.filter(running | (due & Q(pk__in=jobs_of(run).values("pk")) if run else due))
    return jobs.annotate(**alike).values(*columns).annotate(first=Min("pk"), jobs=Count("pk"))


@compiled.select
def _repositories() -> QuerySet[Repository, tuple[int, str, int | None]]:
    overall = Repository.objects.annotate(overall=Subquery(Limits.objects.values("slots")))
    return overall.values_list("pk", "config_text", "overall")


class Claimer:
    """For one worker. With a `run`, it takes that run's jobs only."""

    def __init__(self, worker: str, run: Run | None) -> None:
        self._worker, self._run = worker, run
        self._rotas = {lane: Rota() for lane in Lane}
        self._jobs = compiled.select(partial(_alike, worker, run))

    def _lines(self) -> list[Line]:
        rows = (row for row in self._jobs(timezone.now()) if row["step"] in STEPS)  # a newer worker may know more
        return [self._line(row) for row in rows if row["running"] or row["run__repository"] not in shunned]

    def _line(self, row: dict[str, Any]) -> Line:
        return Line(
            first=row["first"],
            jobs=row["jobs"],
            running=bool(row["running"]),
            lane=STEPS[row["step"]].lane,
            step=row["step"],
            stage=_stage(row["step"], row["of_item"], row["reviewed"]),
            repository=row["run__repository"],
            run=row["run"],
            scheduled=bool(row["run__scheduled"] and not row["named"]),
            run_slots=None if self._run else row["run__slots"],
            agent=row["agent"],
            agent_slots=row["agent_slots"],
            foreign=bool(self._run and row["running"] and row["elsewhere"]),
        )

    def _caps(self, lines: Sequence[Line], lanes: Sequence[Lane], slots: int) -> Caps:
        due = [line for line in lines if line.lane in lanes and not line.running]
        if not any(line.needs_slot or line.stage == Stage.CHECKOUT for line in due):
            return Caps(slots)
        working = {line.repository for line in lines}
        rows = [row for row in _repositories() if row[0] in working]
        return Caps(slots, rows[0][2] if rows else None, {pk: _slots_in(text) for pk, text, _ in rows})

    def due(self, slots: int) -> dict[Lane, list[Line]]:
        """The lines whose first job may start now."""
        lines = self._lines()
        standing = Standing(lines, self._caps(lines, list(Lane), slots))
        return {lane: standing.open_lines(lane) for lane in Lane}

    def claim(self, lane: Lane, slots: int) -> Job | None:
        """`slots` are its own, and those of the workers that it shares the jobs with."""
        counting = False  # where a cap binds, workers choose one at a time
        for _ in range(MAX_LOST_RACES):
            with transaction.atomic() if counting else nullcontext():
                if counting:
                    Limits.locked()
                lines = self._lines()
                caps = self._caps(lines, [lane], slots)
                if not (line := Standing(lines, caps).next(lane, self._rotas[lane])):
                    return None
                if caps.binding(line) and not counting:
                    counting = True
                elif job := take(line.first, line.step, self._worker):
                    self._rotas[lane].note(line, lines)
                    return job
        return None


@compiled.update
def _lease(pk: int, step: str, now: datetime, token: str, worker: str) -> compiled.Update:
    free = Job.objects.filter(pk=pk, step=step, token="", due_at__lte=now)
    return free, {"token": token, "worker": worker, "lease_until": LEASE_END, "nudged": False}


@compiled.select
def _leased(pk: int, token: str) -> QuerySet[Job]:
    return leased(pk, token).select_related("run__repository")


@compiled.select
def _item(pk: int) -> QuerySet[Item]:
    return Item.objects.filter(pk=pk).select_related("issue", "binding")


def take(pk: int, step: str, worker: str) -> Job | None:
    token = uuid.uuid4().hex
    for job in _leased(pk, token) if _lease(pk, step, timezone.now(), token, worker) else ():
        if job.item_id:
            (job.item,) = _item(job.item_id)
        elif job.wave and job.wave.owner_id:
            (job.wave.owner,) = _item(job.wave.owner_id)
        return job
    return None
