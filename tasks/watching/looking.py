"""Looks at the watched pull requests: one listing for a repository, and a reading only of those that have stirred."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from forge.protocol import Forge
from forge.snapshots import PullRequest
from tasks import access
from tasks.background import one_at_a_time
from tasks.engine.app import app
from tasks.engine.kinds.checkin import unanswered
from tasks.models import CommentWatch, Item, Repository
from tasks.rules import watching
from tasks.rules.routing import Options
from tasks.rules.states import LIVE
from tasks.rules.waiting import rest_after
from tasks.schedules import on_pulls
from tasks.schedules.ticks import unattended

AFTER_TROUBLE = timedelta(minutes=1)


def in_force(repository: Repository) -> QuerySet[CommentWatch]:
    rows = repository.watches.all()
    return rows if repository.config.git.watch_comments else rows.exclude(asked_by="")


@app.task(name="spar.watch")
@one_at_a_time
def watch() -> None:
    due = CommentWatch.objects.filter(due_at__lte=timezone.now())
    for repository in Repository.objects.filter(pk__in=due.values("repository")):
        theirs = due.filter(repository=repository)
        is_wanted = theirs.exclude(number__in=_busy(repository).values("pull__number")).exists()
        # The claim, and the time of the next try if this one breaks off.
        if theirs.update(due_at=timezone.now() + AFTER_TROUBLE) and is_wanted:
            unattended(repository, "watch", look)


def _busy(repository: Repository) -> QuerySet[Item]:
    return Item.objects.filter(issue__repository=repository, state__in=LIVE, pull__isnull=False)


def look(repository: Repository) -> None:
    """A pull request with a live item is left until that has ended, and its remarks keep."""
    busy = _busy(repository)
    if not (watches := list(in_force(repository).exclude(number__in=busy.values("pull__number")))):
        return
    forge, began = access.forge_of(repository), timezone.now()
    pulls = {pull.number: pull for pull in forge.open_pulls()}
    _drop_closed(repository, forge, [each.number for each in watches if each.number not in pulls])
    watches = [each for each in watches if each.number in pulls]
    now = timezone.now()
    ripe = [each for each in watches if _note_activity(each, pulls[each.number], now)]
    _plan_next_look(repository, watches, len(pulls), began, now)
    wanted = [pulls[each.number] for each in ripe if _has_news(repository, forge, each)]
    outcome = on_pulls.start(repository, "checkin", Options(), wanted, limit=len(wanted)) if wanted else None
    if not (outcome and outcome.passing):
        overtaken = busy.exclude(run=(outcome and outcome.run) or 0).values("pull__number")  # since the look began
        CommentWatch.objects.filter(pk__in=[e.pk for e in ripe]).exclude(number__in=overtaken).update(unread_since=None)


def _drop_closed(repository: Repository, forge: Forge, unlisted: list[int]) -> None:
    """A listing may lag behind a new pull request, so these are asked for by number."""
    if unlisted:
        still_open = [number for number, pull in forge.pulls(unlisted).items() if pull.state == "open"]
        repository.watches.filter(number__in=unlisted).exclude(number__in=still_open).delete()


def _read_at(watch: CommentWatch) -> datetime | None:
    delay = watch.repository.config.git.watch_delay
    return watching.read_at(watch.stirred_at, watch.unread_since, delay) if watch.unread_since else None


def _note_activity(watch: CommentWatch, pull: PullRequest, now: datetime) -> bool:
    """Whether it is time to read it."""
    if pull.activity != watch.activity:
        watch.activity, watch.stirred_at, watch.unread_since = pull.activity, now, watch.unread_since or now
        noted = {name: getattr(watch, name) for name in ("activity", "stirred_at", "unread_since")}
        CommentWatch.objects.filter(pk=watch.pk).update(**noted)
    read_at = _read_at(watch)
    return not pull.activity or bool(read_at and read_at <= now)


def _plan_next_look(
    repository: Repository, seen: list[CommentWatch], listed: int, began: datetime, now: datetime
) -> None:
    """One listing serves them all. What a webhook has made due since it began may not be in it, and stays due."""
    if looks := [watching.next_look(each.stirred_at, _read_at(each), now) for each in seen]:
        as_read = repository.watches.filter(pk__in=[e.pk for e in seen], due_at__in={e.due_at for e in seen})
        as_read.update(due_at=min(looks))
    if rest := rest_after(listed):
        early = repository.watches.filter(due_at__lt=now + rest).exclude(due_at__range=(began, timezone.now()))
        early.update(due_at=now + rest)


def _has_news(repository: Repository, forge: Forge, watch: CommentWatch) -> bool:
    bots, since = repository.config.git.watch_bots, watch.created_at
    return any(
        watching.starts_checkin(at=each.at, since=since, from_writer=each.from_writer, bot=each.bot, watch_bots=bots)
        for each in unanswered(repository, forge, watch.number, bots=bots)
    )
