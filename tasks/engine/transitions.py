"""Ending and reopening an item, whoever does it. Call these under the repository's lock."""

from forge.snapshots import PullRequest
from tasks import home
from tasks.engine import jobs, merge_lane
from tasks.models import Binding, Item
from tasks.rules.states import State


def end(item: Item, state: State, reason: str) -> None:
    item.end(state, reason)
    merge_lane.leave(item)
    merge_lane.release_followers(item)


def reopen(item: Item, step: str, note: str) -> None:
    item.state, item.reason, item.ended_at = State.QUEUED, jobs.queued_reason(step), None
    item.save()
    item.note(note)
    Binding.objects.filter(item=item).update(watch={})
    jobs.enqueue(item, step)


def how_to_resume(item: Item) -> str:
    checkout = home.worktree(item.folder_name) / "tree"
    kept = f"Its work is kept in {checkout}. " if checkout.exists() else ""
    return (
        f"{kept}To take it up again: `spar-web {item.kind} {item.issue.repository.name} {item.issue.number} --again`."
    )


def cancelled(item: Item) -> tuple[State, str]:
    return State.CANCELLED, f"Stopped by a person. {how_to_resume(item)}"


def stopped(item: Item, why: str, pull: PullRequest | None) -> tuple[State, str]:
    """How an item ends when a person has closed or merged what it was working on."""
    if not pull or pull.state != "merged":
        return State.CANCELLED, f"{why} No more is spent on it. {how_to_resume(item)}"
    blockers = "; ".join(f"F{finding.number} {finding.title}" for finding in item.findings.filter(status="open"))
    told = [f"{why} It had not passed review.", blockers and f"Still blocking: {blockers}."]
    if item.head != pull.head:
        mirror = home.mirror(item.issue.repository_id)
        told.append(f"The merge may lack the latest fixes: `git fetch {mirror} refs/spar/items/{item.pk}`.")
    return State.MERGED, " ".join(filter(None, told))
