"""Ending and reopening an item, whoever does it. Call these under the repository's lock."""

from forge.snapshots import PullRequest
from tasks import home
from tasks.engine import jobs, merge_lane
from tasks.models import Binding, Item
from tasks.rules.delivery import A_PERSON, misdirected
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


def stop(item: Item, why: str, pull: PullRequest | None) -> None:
    """A person has closed or merged what the item was working on. Its job is gone already."""
    if not pull or pull.state != "merged":
        return end(item, State.CANCELLED, f"{why} No more is spent on it. {how_to_resume(item)}")
    elsewhere = misdirected(pull, item.binding.bound)
    if pull.head == item.approved and not elsewhere:
        return jobs.enqueue(item, "clean_up", by=A_PERSON, head=pull.head)
    blockers = "; ".join(f"F{finding.number} {finding.title}" for finding in item.findings.filter(status="open"))
    told = [why, elsewhere or "It had not passed review.", blockers and f"Still blocking: {blockers}."]
    if item.head != pull.head:
        mirror = home.mirror(item.issue.repository_id)
        told.append(f"The merge may lack the latest fixes: `git fetch {mirror} refs/spar/items/{item.pk}`.")
    item.landed = not elsewhere
    return end(item, State.MERGED, " ".join(filter(None, told)))
