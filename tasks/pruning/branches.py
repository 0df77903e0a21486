"""Deletes the ledger's branches from the remote."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from forge.git import upkeep
from forge.snapshots import PullRequest
from tasks.models import Branch, Item, PruneAction
from tasks.pruning.log import Log, needed_by_live_items
from tasks.pruning.refs import rescue_ref
from tasks.rules.pruning import CUT_SHORT


def needs(log: Log, open_pulls: Sequence[PullRequest], but: Item | None = None) -> dict[str, str]:
    """The branches that must stay whoever made them, each with the reason. `but` is an item that is done with its."""
    repository, found = log.repository, {}
    for pull in open_pulls:
        found[pull.base] = f"Open pull request #{pull.number} is based on it."
        if not pull.from_fork:
            found[pull.branch] = f"Open pull request #{pull.number} comes from it."
    for name, place in upkeep.checked_out(log.mirror).items():
        found[name] = f"It is checked out in {place}."
    for name, number in needed_by_live_items(repository, but).items():
        found[name] = f"The live item of #{number} needs it."
    if repository.config.git.protected:
        names = repository.branches.filter(gone_at=None).values_list("name", flat=True)
        found |= dict.fromkeys(filter(repository.protects, names), "git.protected covers it.")
    return found | dict.fromkeys((repository.default_branch, repository.base), "It is the default or the base branch.")


def mark_gone(items: Sequence[Item | None]) -> None:
    Branch.objects.filter(item__in=items, gone_at=None).update(gone_at=timezone.now(), doubtful=False)


def pin(log: Log, actions: Sequence[PruneAction]) -> list[PruneAction]:
    """Puts a rescue ref on each one's commit, and returns those for which that could be done."""
    held, pinned = upkeep.present(log.mirror, (action.commit for action in actions)), []
    for action in actions:
        if action.item and action.commit in held:
            action.rescue_ref = rescue_ref(action.item, action.commit)
            pinned.append(action)
        else:
            log.kept(action, f"The mirror lacks its commit {action.commit[:10]}, so it cannot be rescued.")
    log.mirror.update_refs({action.rescue_ref: action.commit for action in pinned})
    PruneAction.objects.bulk_update(pinned, ["rescue_ref"])
    return pinned


def delete_branches(log: Log, actions: Sequence[PruneAction]) -> None:
    """After an `Outage` the actions stay pending, for `settle`."""
    if not (actions := pin(log, actions)):
        return
    ledger = Branch.objects.filter(item__in=[action.item for action in actions])
    ledger.update(doubtful=True)
    refused = upkeep.delete_branches(log.mirror, {action.name: action.commit for action in actions})
    with transaction.atomic():
        ledger.update(doubtful=False)
        _record(log, actions, {name: f"The remote kept it: {why.rstrip('.')}." for name, why in refused.items()})


@transaction.atomic
def _record(log: Log, actions: Sequence[PruneAction], kept: dict[str, str]) -> None:
    gone = [action for action in actions if action.name not in kept]
    mark_gone([action.item for action in gone])
    log.removed(gone)
    for action in actions:
        if action.name in kept:
            log.kept(action, kept[action.name])


def settle(log: Log, actions: Sequence[PruneAction]) -> None:
    """A branch that is there after a deletion of unknown outcome looks just like one that a person has made anew."""
    sent = [action for action in actions if Branch.objects.filter(item=action.item, doubtful=True).exists()]
    PruneAction.objects.filter(pk__in=[action.pk for action in actions if action not in sent]).delete()
    if sent:
        left = log.mirror.remote_branches(*(action.name for action in sent))
        _record(log, sent, dict.fromkeys(left, CUT_SHORT.reason))
