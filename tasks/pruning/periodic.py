"""Prunes each repository once an hour, unless its schedule says otherwise, and sooner when the disk runs short."""

import logging
from contextlib import suppress
from datetime import timedelta

from cachetools import TTLCache
from django.utils import timezone
from filelock import Timeout

from forge.errors import ForgeError, Outage
from tasks.background import one_at_a_time
from tasks.engine.app import app
from tasks.models import Item, Repository, Upkeep
from tasks.outages import holds, room
from tasks.pruning import pruner
from tasks.pruning.log import Log, lock
from tasks.pruning.survey import worktree_owners
from tasks.rules import pruning
from tasks.rules.counting import counted
from tasks.rules.errors import UsageError
from tasks.rules.schedules import AUTO, OFF, Kind
from tasks.rules.states import LIVE
from tasks.schedules.timetable import Outcome, record

log = logging.getLogger(__name__)

EVERY = timedelta(hours=1)
LOCK_SECONDS = 5  # packing holds the lock for a moment
_squeezed: TTLCache[int, bool] = TTLCache(10_000, ttl=300)  # the repositories lately pruned for room


def prune_now(repository: Repository, by: str = "the schedule", *, for_room: bool = False) -> Outcome:
    try:
        with lock(repository).acquire(timeout=LOCK_SECONDS):
            troubles = pruner.prune(done := Log(repository, by), for_room=for_room).troubles
    except Timeout:
        return Outcome("skipped", "Somebody else was pruning it.")
    except (ForgeError, Outage, UsageError, OSError) as error:
        log.warning("Pruning %s will be tried again: %s", repository.name, error)
        return Outcome("failed", str(error))
    for trouble in troubles:
        log.warning("Pruning %s is incomplete: %s", repository.name, trouble)
    removed = sum(action.outcome == pruning.Outcome.REMOVED for action in done.actions)
    told = f"Removed {counted(removed, 'thing')}." if removed else "There was nothing to remove."
    return Outcome("failed" if troubles else "done" if removed else "idle", " ".join([told, *troubles]))


def _at_own_pace(repository: Repository) -> bool:
    with suppress(UsageError):  # without its configuration, nobody knows what to keep
        return not repository.paused and repository.config.schedule.pruning == AUTO
    return False


def _make_room() -> None:
    repositories = list(Repository.objects.order_by("pk"))
    if not repositories or not room.disk_hold(repositories[0]):
        return
    ended = Item.objects.filter(pk__in=worktree_owners()).exclude(state__in=LIVE)
    holding = set(ended.values_list("issue__repository", flat=True))
    for repository in (each for each in repositories if each.pk in holding and each.pk not in _squeezed):
        with suppress(UsageError):
            if not repository.paused and repository.config.schedule.pruning != OFF:
                _squeezed[repository.pk] = True
                prune_now(repository, "the service", for_room=True)
    room.disk_hold(repositories[0])


@app.task(name="spar.prune")
@one_at_a_time
def prune_due() -> None:
    holds.forget_old()
    _make_room()
    for repository in filter(_at_own_pace, Repository.objects.order_by("pk")):
        due = Upkeep.objects.filter(pk=pruner.upkeep_of(repository).pk, pruned_at__lte=timezone.now() - EVERY)
        if due.update(pruned_at=timezone.now()):
            record(repository, Kind.PRUNING, prune_now(repository))
