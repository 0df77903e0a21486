"""Carries out a plan, and settles what an earlier prune left unfinished. Call all of it under `log.lock`."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from more_itertools import chunked

from forge.errors import ForgeError, Outage
from forge.git import upkeep
from forge.git.worktree import remove, size_of
from tasks.models import Binding, Errand, Item, Job, PruneAction, Repository, Upkeep, Wave
from tasks.pruning import branches, workspaces, worktrees
from tasks.pruning.log import Entry, Log
from tasks.pruning.survey import Plan, Survey, worktree_owners
from tasks.rules.approvals import OPEN
from tasks.rules.pruning import RESTORABLE, Decision, Outcome, What
from tasks.rules.states import LIVE

BATCH = 100
PACK_EVERY = timedelta(days=1)


def prune(log: Log, *, everything: bool = False, only: Sequence[Item] = (), for_room: bool = False) -> Plan:
    """`for_room` is for a disk that is nearly full, where packing would take more of it."""
    troubles = []
    try:
        settle(log, log.repository.prunings.filter(outcome=Outcome.PENDING).exclude(item__state__in=LIVE))
    except (ForgeError, Outage, OSError) as error:
        troubles.append(str(error))
    worktrees.finish_deleting(log)
    survey = Survey(log, everything=everything, only=only)
    plan = survey.plan_for_room() if for_room else survey.plan()
    plan.troubles += troubles
    branches.mark_gone(plan.vanished)
    with transaction.atomic():
        for entry in (entry for entry in plan.entries if entry.decision.refused):
            log.kept(log.draft(entry), entry.decision.reason)
    for what, (act, size) in _ACTS.items():
        due = [entry for entry in plan.entries if entry.what == what and entry.decision.remove]
        try:
            for batch in chunked(due, size):
                if actions := log.claim(batch):
                    act(log, actions, batch)
        except (ForgeError, Outage, OSError) as error:
            plan.troubles.append(str(error))
    if not only and not for_room:
        try:
            _pack(
                log,
                at_once=everything
                or any(action.what in (What.RESCUE, What.WORKSPACE_RESCUE) for action in log.actions),
            )
        except (ForgeError, Outage) as error:
            plan.troubles.append(f"The mirror was not packed: {error}")
    return plan


def settle(log: Log, pending: Iterable[PruneAction]) -> None:
    """Makes the log true again. What is still there is left for the next plan to decide."""
    pending = list(pending)
    for action in (action for action in pending if action.what != What.BRANCH):
        if action.what == What.WORKTREE:
            worktrees.put_back(action)
        if action.what in (What.STATE, What.RESCUE) and not upkeep.refs(log.mirror, action.name):
            _record_refs(log, [action])
        elif action.what in (What.SCRATCH, What.TRANSCRIPTS) or (
            action.what == What.WORKSPACE and workspaces.is_closed(action)
        ):
            log.removed([action])
        else:
            action.delete()
    branches.settle(log, [action for action in pending if action.what == What.BRANCH])


def _remove_refs(log: Log, actions: list[PruneAction], _: Sequence[Entry]) -> None:
    if actions[0].what == What.STATE:
        actions = branches.pin(log, actions)
    log.mirror.update_refs(dict.fromkeys(action.name for action in actions))
    _record_refs(log, actions)


@transaction.atomic
def _record_refs(log: Log, actions: list[PruneAction]) -> None:
    for action in actions:
        if action.what == What.STATE:
            Binding.objects.filter(item=action.item).update(watch={})
        else:
            earlier = PruneAction.objects.filter(item=action.item, what__in=RESTORABLE, commit=action.commit)
            earlier.update(expired=True)
    log.removed(actions)


def _forget_copies(log: Log, actions: list[PruneAction], _: Sequence[Entry]) -> None:
    upkeep.forget_branches(log.mirror, [action.name for action in actions])
    log.removed(actions)


def _remove_folders(log: Log, actions: list[PruneAction], entries: Sequence[Entry]) -> None:
    try:
        for folder in entries[0].folders:
            remove(folder)
    except OSError as error:
        return log.kept(actions[0], f"It cannot be deleted: {error.strerror}.")
    return log.removed(actions)


# Rescue refs first, as what follows may renew one. Then branches, while what the forge said is fresh.
_ACTS: dict[What, tuple[Callable[[Log, list[PruneAction], Sequence[Entry]], None], int]] = {
    What.RESCUE: (_remove_refs, BATCH),
    What.BRANCH: (lambda log, actions, _: branches.delete_branches(log, actions), BATCH),
    What.WORKTREE: (lambda log, actions, _: worktrees.remove_worktree(log, actions[0]), 1),
    What.WORKSPACE: (lambda log, actions, entries: workspaces.close(log, actions[0], entries[0]), 1),
    What.WORKSPACE_RESCUE: (lambda log, actions, entries: workspaces.let_go(log, actions[0], entries[0]), 1),
    What.STATE: (_remove_refs, BATCH),
    What.TRACKING: (_forget_copies, BATCH),
    What.SCRATCH: (_remove_folders, 1),
    What.TRANSCRIPTS: (_remove_folders, 1),
}


def upkeep_of(repository: Repository) -> Upkeep:
    never = dict.fromkeys(("pruned_at", "packed_at"), repository.created_at)
    return Upkeep.objects.get_or_create(repository=repository, defaults=never)[0]


def _pack(log: Log, *, at_once: bool) -> None:
    repository, mirror, now = log.repository, log.mirror, timezone.now()
    if not mirror.objects.exists() or not (at_once or upkeep_of(repository).packed_at < now - PACK_EVERY):
        return
    before = size_of(mirror.path)
    upkeep.pin_needed(mirror, _commits_in_use(repository))
    upkeep.pack(mirror)
    if upkeep.has_unreachable(mirror):
        with workspaces.all_at_rest(repository) as at_rest, mirror.lock():
            if at_rest and not Job.objects.filter(run__repository=repository).exclude(token="").exists():
                upkeep.pin_needed(mirror, _commits_in_use(repository))
                upkeep.drop_unreachable(mirror)
    Upkeep.objects.filter(pk=upkeep_of(repository).pk).update(packed_at=now)
    if (freed := before - size_of(mirror.path)) > 0:
        decision = Decision(True, "The mirror was packed.")
        log.removed([log.draft(Entry(None, What.OBJECTS, mirror.path.name, decision, freed))])


def _commits_in_use(repository: Repository) -> set[str]:
    """Those that rows name and no ref need hold, such as a base that has since been rewritten."""
    items = Item.objects.filter(Q(state__in=LIVE) | Q(pk__in=worktree_owners()), issue__repository=repository)
    ours = {"run__repository": repository}
    named = [
        *items.values_list("base_commit", "head", "pushed", "reviewed", "read", "approved", "ci_approved"),
        *Wave.objects.filter(jobs__isnull=False, **ours).values_list("base_commit"),
        *Errand.objects.filter(job__isnull=False, **ours).values_list("base_commit"),
        *Job.objects.filter(**ours).values_list("args"),
        *(workspace.commits for workspace in repository.workspaces.filter(closed_at=None)),
        *repository.approvals.filter(state__in=OPEN).values_list("shown__diff"),
    ]
    return set(re.findall(r"\b[0-9a-f]{40}\b", str(named)))
