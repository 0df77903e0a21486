"""Forgets a repository with all that the service keeps for it. Nothing on the forge changes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet
from django.utils import timezone
from more_itertools import chunked

from forge.git.worktree import remove as remove_folder
from tasks import home, similar
from tasks.models import Errand, Item, Repository, Wave
from tasks.operations.authority import allowed, audit
from tasks.pruning.log import lock as prune_lock
from tasks.pruning.worktrees import in_transit
from tasks.rules.errors import UsageError
from tasks.rules.needs import Role
from tasks.rules.states import LIVE

Row = TypeVar("Row", bound=Model)

BATCH = 500  # of rows to a transaction, since SQLite has one writer and other repositories' work goes on
TURN_SECONDS, GIVE_WAY_SECONDS = 0.5, 0.11  # a writer that waits for SQLite tries again only every 0.1 s


@allowed(Role.ADMIN)
def remove(repository: Repository) -> None:
    """Nothing runs on half a history, and folders go before their rows, so that it can be repeated."""
    with prune_lock(repository):
        if not (row := Repository.objects.filter(pk=repository.pk)).exists():  # another removal held the lock
            return
        with transaction.atomic():
            repository.lock()
            _require_idle(repository)
            row.update(being_removed=True, paused_at=timezone.now())
            audit("remove repository", repository, repository.url)
        _forget(repository, repository.calls.all(), lambda call: home.call(call.pk))
        _forget(repository, repository.prunings.filter(what="worktree"), in_transit)
        _forget(repository, Wave.objects.filter(run__repository=repository), _worktree)
        _forget(repository, Errand.objects.filter(run__repository=repository), _worktree)
        _forget(repository, Item.objects.filter(issue__repository=repository), _worktree)
        _forget(repository, repository.issues.all())
        remove_folder(home.mirror(repository.pk))
        remove_folder(home.cache(repository.pk))
        similar.discard(repository.pk)
        with transaction.atomic():
            repository.delete()


def _worktree(subject: Item | Wave | Errand) -> Path:
    return home.worktree(subject.folder_name)


def _require_idle(repository: Repository) -> None:
    items = Item.objects.filter(issue__repository=repository, state__in=LIVE)
    errands = Errand.objects.filter(run__repository=repository, job__isnull=False)
    if live := items.first() or errands.first():
        raise UsageError(f"{repository.name} has live work. Stop it first: `spar-web cancel {live.run_id}`.")


def _forget(repository: Repository, rows: QuerySet[Row], folder_of: Callable[[Row], Path] | None = None) -> None:
    began = time.monotonic()
    for batch in chunked(rows.values_list("pk", flat=True), BATCH):
        doomed = rows.model._default_manager.filter(pk__in=batch).only("pk")
        for folder in map(folder_of, doomed) if folder_of else ():
            remove_folder(folder)
        with transaction.atomic():
            repository.lock()
            doomed.delete()
        if time.monotonic() - began > TURN_SECONDS:
            time.sleep(GIVE_WAY_SECONDS)
            began = time.monotonic()
