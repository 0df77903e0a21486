"""Ending and reopening an item, whoever does it. Call these under the repository's lock."""

from forge.snapshots import PullRequest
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


def _how_to_resume(item: Item) -> str:
    return f"To take it up again: `spar-web {item.kind} {item.issue.repository.name} {item.issue.number} --again`."


def cancelled(item: Item) -> tuple[State, str]:
    return State.CANCELLED, f"Stopped by a person, with its work kept. {_how_to_resume(item)}"


def stopped(item: Item, why: str, pull: PullRequest | None) -> tuple[State, str]:
    """How an item ends when a person has closed or merged what it was working on."""
    if pull and pull.state == "merged":
        return State.MERGED, f"{why} No more is spent on it."
    return State.CANCELLED, f"{why} No more is spent on it, and its work is kept. {_how_to_resume(item)}"
