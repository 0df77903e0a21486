"""Forgets a repository with all that the service keeps for it. Nothing on the forge changes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet
from django.utils import timezone
from more_itertools import chunked

from forge.git.worktree import remove as remove_folder
from tasks import home, similar
from tasks.models import Errand, Item, Job, Repository, Wave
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
    """It is paused first, so a removal that is cut short leaves nothing to run on half a history."""
    with prune_lock(repository):
        with _while_idle(repository):
            Repository.objects.filter(pk=repository.pk, paused_at=None).update(paused_at=timezone.now())
            audit("remove repository", repository, repository.url)
        _forget(repository, repository.calls.all(), lambda call: home.call(call.pk))
        _forget(repository, repository.prunings.filter(what="worktree"), in_transit)
        _forget(repository, Wave.objects.filter(run__repository=repository), _worktree)
        _forget(repository, Errand.objects.filter(run__repository=repository), _worktree)
        _forget(repository, Item.objects.filter(issue__repository=repository), _worktree)
        _forget(repository, repository.issues.all())
        folders = [home.mirror(repository.pk), home.cache(repository.pk)]
        with _while_idle(repository):
            similar.discard(repository.pk)
            repository.delete()
    for folder in folders:
        remove_folder(folder)


def _worktree(subject: Item | Wave | Errand) -> Path:
    return home.worktree(subject.folder_name)


@contextmanager
def _while_idle(repository: Repository) -> Iterator[None]:
    with transaction.atomic():
        repository.lock()
        items = Item.objects.filter(state__in=LIVE).values("pk")
        live = Item.objects.filter(pk__in=items, issue__repository=repository).first()
        if working := live or Job.objects.filter(run__repository=repository, errand__isnull=False).first():
            raise UsageError(f"{repository.name} has live work. Stop it first: `spar-web cancel {working.run_id}`.")
        yield


def _forget(repository: Repository, rows: QuerySet[Row], folder_of: Callable[[Row], Path] | None = None) -> None:
    began = time.monotonic()
    for batch in chunked(rows.values_list("pk", flat=True), BATCH):
        with _while_idle(repository):
            doomed = rows.model._default_manager.filter(pk__in=batch).only("pk")
            folders = list(map(folder_of, doomed)) if folder_of else []
            doomed.delete()
        for folder in folders:
            remove_folder(folder)
        if time.monotonic() - began > TURN_SECONDS:
            time.sleep(GIVE_WAY_SECONDS)
            began = time.monotonic()
