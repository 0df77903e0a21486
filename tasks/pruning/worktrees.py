"""Removes a worktree: move it out of everyone's way, rescue what it holds, and only then delete it."""

import time
from contextlib import suppress
from pathlib import Path

from django.utils import timezone

from forge.errors import ForgeError, Outage
from forge.git import rescue
from forge.git.mirror import NOBODY
from forge.git.worktree import Worktree, remove, size_of
from tasks import home
from tasks.models import Footprint, Item, PruneAction
from tasks.pruning.log import Log
from tasks.pruning.refs import rescue_ref
from tasks.rules.errors import UsageError
from tasks.rules.pruning import Outcome
from tasks.rules.states import State

IN_TRANSIT = "pruning-"
SET_ASIDE = "kept-"  # before the name of one that could not be rescued when its item was taken up again
AGENT_STOPS_WITHIN = 3  # seconds of its item being cancelled


def in_transit(action: PruneAction) -> Path:
    return home.worktree(f"{IN_TRANSIT}{action.pk}")


def save(log: Log, item: Item, folder: Path) -> tuple[rescue.Layout, str]:
    """Also returns the rescue ref, if the worktree held anything of its own."""
    base = item.base_commit or log.mirror.fetch(log.repository.base)  # it ended during its first checkout
    worktree = Worktree(log.mirror, folder, base)
    layout = rescue.save(worktree, item.head or base, NOBODY, lambda: log.secrets.forms)
    if not (saved := layout.get("saved")):
        return layout, ""
    log.mirror.update_refs({rescue_ref(item, saved): saved})
    return layout, rescue_ref(item, saved)


def remove_worktree(log: Log, action: PruneAction) -> None:
    item, folder, moved = action.item, home.worktree(action.name), in_transit(action)
    assert item
    if item.state == State.CANCELLED and item.ended_at:
        time.sleep(max(0, AGENT_STOPS_WITHIN - abs((timezone.now() - item.ended_at).total_seconds())))
    try:
        folder.rename(moved)
        layout, action.rescue_ref = save(log, item, moved)
    except (ForgeError, Outage, OSError, UsageError) as error:
        put_back(action)
        why = str(error).replace(str(moved), str(folder)).replace(moved.name, folder.name)
        with suppress(Outage, UsageError):
            why = log.secrets.redact(why)
        return log.kept(action, f"Its work cannot be rescued: {why.encode(errors='replace').decode().rstrip('.')}.")
    action.layout, action.commit, action.bytes = dict(layout), layout.get("saved", layout["commit"]), size_of(moved)
    log.removed([action])
    Footprint.objects.filter(item=item).delete()
    with suppress(OSError):  # the next prune tries again
        remove(moved)
    return None


def put_back(action: PruneAction) -> None:
    if in_transit(action).exists():
        in_transit(action).rename(home.worktree(action.name))


def finish_deleting(log: Log, only: Item | None = None) -> None:
    """What a killed removal or restore left, all of which is safe in the mirror."""
    numbers = (folder.name.removeprefix(IN_TRANSIT) for folder in home.worktrees().glob(f"{IN_TRANSIT}*"))
    for action in (only or log.repository).prunings.filter(pk__in=list(filter(str.isdecimal, numbers))):
        if action.outcome in (Outcome.REMOVED, Outcome.RESTORED):
            with suppress(OSError):
                remove(in_transit(action))
