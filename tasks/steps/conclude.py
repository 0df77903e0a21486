"""The last steps: confirming an approval, saying what needs saying, and letting go of the worktree."""

from forge.errors import ForgeError
from tasks.engine import outbox
from tasks.engine.work import Moved, Work
from tasks.rules import compose
from tasks.rules.errors import Failure
from tasks.rules.states import State
from tasks.steps.findings import ledger_of

# The others keep theirs, for a person to look into.
RELEASES_WORKTREE = (State.APPROVED, State.MERGED, State.ABANDONED, State.SKIPPED)


def comment(work: Work, body: str, then: str, args: dict[str, object]) -> Moved:
    item = work.item
    try:
        if item.bound:
            outbox.comment(work, "pull", item.bound.number, body)
        else:
            outbox.comment(work, "issue", item.issue.number, body)
    except ForgeError as error:
        item.note(f"A comment was not posted: {error}")
    return work.go(then, **args)


def conclude(work: Work, reviewer: str, unmet: list[str]) -> Moved:
    """An approval counts only for the commit that was read, while the bound pull request still shows it."""
    item, binding, config = work.item, work.item.binding, work.repository.config
    pull = work.forge.pull(binding.number)
    name = f"Pull request #{pull.number}"
    if pull.state == "merged":
        return work.finish(State.MERGED, f"{name} was merged by a person during review.")
    if pull.state == "closed":
        return work.finish(State.CANCELLED, f"{name} was closed. To start afresh: `{work.command('run')} --again`.")
    if (pull.base, pull.branch, pull.from_fork) != (binding.base, binding.branch, False):
        raise Failure(f"{name} now goes from {pull.branch} into {pull.base}, which is not what was reviewed.")
    # Git is asked, since a forge's view of the head can lag behind a push.
    if work.mirror.remote_branches(binding.branch).get(binding.branch) != item.reviewed:
        return work.go("take_in")
    try:
        body = pull.body if unmet else compose.with_closing_link(pull.body, item.issue.number)
        outbox.ensure(work, "closing link", body == pull.body, lambda: work.forge.set_pull_body(pull.number, body))
        if config.loop.drafts == "until_approved":
            outbox.ensure(work, "mark ready", not pull.draft, lambda: work.forge.mark_ready(pull.number))
    except ForgeError as error:
        item.note(f"{name} could not be updated: {error}")
    where = pull.url or f"the branch {binding.branch}"
    reason = f"{reviewer} found no blockers at {item.reviewed[:10]}. Ready for a person to merge: {where}"
    speaks = config.style.pr_comments != "none"
    said = compose.approved_comment(work.gate, item.reviewed, ledger_of(work), unmet) if speaks else ""
    return work.finish(State.APPROVED, reason, said) if said else finish(work, State.APPROVED, reason)


def finish(work: Work, state: str, reason: str) -> Moved:
    worktree = work.worktree
    if state in RELEASES_WORKTREE and not work.repository.config.loop.keep_worktrees and not worktree.touched:
        work.confirm_lease()
        worktree.remove()
    return work.end(State(state), reason)
