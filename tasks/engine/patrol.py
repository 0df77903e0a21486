"""The periodic merge check. It only looks, and hands what it finds to the steps.

It stops paid work on what a person has closed, and reopens an approved item whose pull request needs it.
"""

import logging
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone
from more_itertools import chunked

from forge.errors import ForgeError, NotFound, Outage
from forge.protocol import Reader
from forge.snapshots import IssueSummary, Standing
from tasks import access
from tasks.approvals import sending
from tasks.background import one_at_a_time
from tasks.engine import jobs, open_pulls, settled, transitions
from tasks.engine.app import app
from tasks.models import Event, Item, Job, Repository
from tasks.reading import standings
from tasks.rules import delivery
from tasks.rules.counting import counted
from tasks.rules.errors import UsageError
from tasks.rules.schedules import AUTO, Kind
from tasks.rules.states import State
from tasks.rules.waiting import patrol_interval, rest_after
from tasks.schedules.timetable import Outcome, record

log = logging.getLogger(__name__)

BATCH = 200  # of the items that are in memory together
PAYING = Q(job__step__in=jobs.STEPS_BEFORE_PAYING)
APPROVED = Q(state=State.APPROVED, binding__isnull=False)


@app.task(name="spar.patrol")
@one_at_a_time
def patrol(run_id: int | None = None) -> None:
    """With a run, it looks only at that run's live items."""
    watched = Item.objects.filter(PAYING & Q(runs=run_id) if run_id else PAYING | APPROVED)
    for repository in Repository.objects.filter(pk__in=watched.values("issue__repository")):
        with suppress(UsageError):  # its configuration does not load, which its steps report
            _look_if_due(repository, watched.filter(issue__repository=repository), shown=not run_id)
    if not run_id:
        settled.clear_from_inbox()
        open_pulls.look_for_places()
        sending.follow_up()


def _look_if_due(repository: Repository, items: QuerySet[Item], *, shown: bool) -> None:
    """Whatever the schedule says, nothing goes on being paid for that a person has closed."""
    now = timezone.now()
    own_pace = repository.config.schedule.merge_checks == AUTO and not _rests_until(repository, items, now)
    items = items if own_pace else items.filter(PAYING)
    due = Repository.objects.filter(pk=repository.pk, patrolled_at__lte=now - _interval(items))
    if items.exists() and due.update(patrolled_at=now):
        if shown := shown and own_pace:  # a rest counts from here too, for other workers while this look lasts
            repository.schedules.filter(kind=Kind.MERGE_CHECKS).update(last_at=now)
        outcome = check(repository, items)
        if shown:
            record(repository, Kind.MERGE_CHECKS, outcome)


def _rests_until(repository: Repository, items: QuerySet[Item], now: datetime) -> datetime | None:
    """Where many pull requests await a person, a look at them all is followed by a rest."""
    rest = rest_after(items.filter(APPROVED).count())
    recent = repository.schedules.filter(kind=Kind.MERGE_CHECKS, last_at__gt=now - rest).first() if rest else None
    return recent.last_at + rest if recent and recent.last_at else None


def _interval(items: QuerySet[Item]) -> timedelta:
    now = timezone.now()
    last_event = Event.objects.filter(item__in=items).aggregate(at=Max("at"))["at"] or now
    return patrol_interval(now - last_event, any_live=items.exclude(APPROVED).exists())


def next_look(repository: Repository) -> datetime | None:
    """It finds the watched items by their jobs and bindings, which spares it the repository's history."""
    paying = Job.objects.filter(step__in=jobs.STEPS_BEFORE_PAYING, run__repository=repository, item__isnull=False)
    approved = repository.bindings.filter(item__in=Item.objects.filter(state=State.APPROVED).values("pk"))
    watched = [*paying.values_list("item", flat=True), *approved.values_list("item", flat=True)]
    if not watched:
        return None
    items = Item.objects.filter(pk__in=watched)
    return _rests_until(repository, items, timezone.now()) or repository.patrolled_at + _interval(items)


def check(repository: Repository, watched: QuerySet[Item], *, has_news: bool = False) -> Outcome:
    """With `has_news`, something is said to have changed, so nothing that was read earlier will do."""
    try:
        if not (count := watched.count()):
            return Outcome("idle", "No pull request awaits a person.")
        forge = access.forge_of(repository)
        is_idle = not has_news and not watched.filter(job__token__gt="").exists()  # or witnesses only add requests
        look(repository, forge.for_polling() if is_idle else forge, watched)
    except (ForgeError, Outage, UsageError) as error:
        log.warning("The merge check of %s will be tried again: %s", repository.name, error)
        return Outcome("failed", str(error), passing=isinstance(error, Outage))
    return Outcome("done", f"Looked at {counted(count, 'item')}.")


def look(repository: Repository, forge: Reader, watched: QuerySet[Item]) -> None:
    for batch in chunked(watched.order_by("pk").values_list("pk", flat=True), BATCH):
        items = watched.filter(pk__in=batch).select_related("issue", "pull", "binding", "job")
        _look_at(repository, forge, list(items))


def _look_at(repository: Repository, forge: Reader, items: list[Item]) -> None:
    for item, (issue, standing) in zip(items, standings(forge, items), strict=True):
        try:
            (_stop_if_unwanted if item.live else _keep_mergeable)(repository, item, issue, standing)
        except ForgeError as error:
            log.warning("The merge check passed over #%s of %s: %s", item.issue.number, repository.name, error)


def _stop_if_unwanted(repository: Repository, item: Item, issue: IssueSummary | None, pull: Standing | None) -> None:
    if not (why := delivery.unwanted(issue, pull)):
        return
    with transaction.atomic():
        repository.lock()
        if Job.objects.filter(pk=item.job.pk, turn=item.job.turn).delete()[0]:
            item.refresh_from_db()
            transitions.stop(item, why, pull)


def _keep_mergeable(repository: Repository, item: Item, issue: IssueSummary | None, standing: Standing | None) -> None:
    config, bound = repository.config, item.binding.bound
    conflicts = False
    if standing and standing.state == "open" and not standing.mergeable:
        mirror = access.mirror_of(repository, access.forge_of(repository))
        with suppress(NotFound):
            conflicts = mirror.merged_tree(mirror.fetch(bound.base), item.approved) is None
    found = delivery.attention(
        standing,
        bound,
        item.approved,
        may_be_draft=bool(item.memo.get("draft")) if item.is_adopted else config.loop.drafts == "always",
        issue=issue,
        conflicts=conflicts,
        repairs_left=item.repairs < config.delivery.max_repairs,
    )
    if found.action == "none" or found.reason == item.reason:
        return
    with suppress(IntegrityError), transaction.atomic():  # the issue may have a newer live item
        repository.lock()
        unchanged = Item.objects.filter(pk=item.pk, state=State.APPROVED, ended_at=item.ended_at)
        if not unchanged.filter(issue__repository__being_removed=False).exists():
            return
        if found.action == "reopen":
            transitions.reopen(item, "deliver", f"Reopened by the merge check. {found.reason}")
        else:
            if found.action == "closed":
                open_pulls.note_closed(item)
            states = {"tell": State.APPROVED, "merged": State.MERGED, "closed": State.CANCELLED}
            transitions.end(item, states[found.action], found.reason)
