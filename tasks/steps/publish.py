"""Pushes the head under a lease, opens the one pull request, and takes in what a person pushed."""

from itertools import count

from django.db import IntegrityError
from django.utils import timezone

from forge.errors import NotFound
from forge.git.command import GitError
from tasks import access
from tasks.engine import outbox
from tasks.engine.repeating import again_command
from tasks.engine.work import Moved, Work
from tasks.models import Branch, Item, Notice
from tasks.pruning.refs import fetch_hint
from tasks.rules import compose
from tasks.rules.answers import Report
from tasks.rules.errors import Failure
from tasks.rules.paths import ci_definitions
from tasks.rules.routing import SIDE_KINDS
from tasks.rules.states import State, Wait
from tasks.rules.waiting import rest_after
from tasks.steps.commands import after_edit, after_setup
from tasks.steps.edits import move_head, set_aside
from tasks.steps.naming import branch_stem, checked_branch, commit_message, pull_template, pull_title
from tasks.steps.prepare import reread
from tasks.steps.pull import BoundPull
from tasks.steps.review import next_review
from tasks.steps.wanted import require_wanted

MAX_NAME_CLASHES = 20


def publish(work: Work) -> Moved:
    item = work.item
    if held := unless_ci_is_approved(work):
        return held
    if not item.bound and not outbox.attempted_pull(work) and (objection := reread(work)[1]):
        kept = f"To get the work: {fetch_hint(item)}."
        return work.finish(State.SKIPPED, f"{objection} {kept}")
    if item.bound and item.head not in (item.pushed, item.approved):
        require_wanted(work, for_next_step_too=True)
        if work.loop.drafts == "until_approved" and not item.binding.drafted:
            BoundPull(work).withdraw()
    if not item.bound:
        pull_title(work, item.report.get("title", ""))  # no branch is pushed for a pull request that could not follow
    if item.head != item.pushed and not (push(work, item.branch_name) if item.pushed else create_branch(work, set())):
        return work.go("take_in")
    if not item.bound:
        _open_pull(work)
    if item.head == item.approved:
        return work.go("conclude" if item.binding.drafted else "deliver")
    return next_review(work)


def unless_ci_is_approved(work: Work) -> Moved | None:
    """Has the step wait for a person, and then start over, if the head would push a change to CI definitions."""
    item = work.item
    if not (paths := unapproved_ci_changes(work)):
        return None
    redo = "" if item.kind in SIDE_KINDS else f', or have it redone: `{work.command("answer")} "..."`'
    reason = (
        f"It changes {', '.join(paths[:5])}, which would run with the repository's secrets once pushed. Read it "
        f"with `git -C {work.mirror.path} diff {(item.pushed or item.base_commit)[:12]} {item.head[:12]}`, "
        f"then `{work.command('approve')}`{redo}."
    )
    return work.wait_for_person(Wait.CI_CHANGE, reason, work.job.step, **work.job.args)


def unapproved_ci_changes(work: Work) -> list[str]:
    item, mirror = work.item, work.mirror
    paths = set(ci_definitions(mirror.changed_paths(item.base_commit, item.head), work.repository.ci_files))
    # What is pushed or approved needs no second look, as it stands once the base is merged into it.
    for known in filter(None, (item.pushed, item.ci_approved) if paths else ()):
        paths &= set(mirror.changed_paths(mirror.merge_with_conflicts(known, item.base_commit)[0], item.head))
    return sorted(paths)


def push(work: Work, branch: str) -> bool:
    """Moves the branch from `item.pushed` to the head, or creates it. False if somebody else has moved it."""
    item = work.item
    if not outbox.push(work, item.head, branch, item.pushed, base=item.base_commit):
        return False
    _record_push(work, branch)
    return True


def _record_push(work: Work, branch: str) -> None:
    item = work.item
    pull = item.pull_number if item.pushed or item.bound else None  # a split's new branch is not its original's
    with work.commit():
        item.pushed, item.pushed_at = item.head, timezone.now()
        item.save(update_fields=["pushed", "pushed_at"])
        _announce_push(work, item, branch, pull)


def _announce_push(work: Work, item: Item, branch: str, pull: int | None) -> None:
    told = {"branch": branch, "sha": item.pushed, "pr": pull}
    Notice.emit("pushed", work.repository.pk, item.pk, {"repo": work.repository.name, **told})


def create_branch(work: Work, taken: set[str]) -> bool:
    """The push can only create, so a name that somebody else has is passed over and never moved."""
    item = work.item
    if gone := Branch.objects.filter(item=item).exclude(gone_at=None).first():
        taken.add(gone.name)  # a person may have made it again, even at the same commit
        with work.commit():
            gone.delete()
            _reserve(work, taken)
    while len(taken) < MAX_NAME_CLASHES:
        item.branch = branch = Branch.objects.filter(item=item).first() or _reserve(work, taken)
        try:
            if push(work, branch.name):
                return True
            if work.mirror.is_ancestor(item.head, work.mirror.fetch(branch.name)):
                _record_push(work, branch.name)  # an earlier try landed, and somebody has built on it since
                return True
        except GitError:
            if not work.mirror.remote_branches(f"{branch.name}/*"):  # git cannot have both `a` and `a/b`
                raise
        taken |= {branch.name, *work.mirror.remote_branches(f"{branch.name}-*")}
        with work.commit():
            branch.delete()
    raise Failure(f"Too many branches are named like {min(taken)}. Delete some, or set loop.branch_prefix.")


def _reserve(work: Work, taken: set[str]) -> Branch:
    stem = branch_stem(work)
    for name in (stem if suffix == 1 else f"{stem}-{suffix}" for suffix in count(1)):
        if name not in taken:
            try:
                with work.commit():
                    return Branch.objects.create(
                        repository=work.repository, item=work.item, name=checked_branch(work, name)
                    )
            except IntegrityError:  # an earlier item of this issue has it
                continue
    raise AssertionError


def _open_pull(work: Work) -> None:
    item, report = work.item, Report(**work.item.report)
    closes = not item.criteria and not item.spec
    body = compose.pull_body(work.gate, report, item.issue.number, closes=closes, template=pull_template(work))
    open_pull(work, report.title, body, draft=work.loop.drafts != "never")


def open_pull(work: Work, title: str, body: str, *, draft: bool) -> None:
    item = work.item
    outbox.open_pull(work, item.branch.name, pull_title(work, title), body, draft=draft)
    with work.commit():
        item.note(f"Opened pull request #{item.binding.number} from {item.branch.name}.")
        record_opening(work, item, item.branch.name)


def record_opening(work: Work, item: Item, branch: str) -> None:
    """For every pull request that a step opens. Call it inside `commit`."""
    watches = work.repository.watches
    watches.get_or_create(number=item.binding.number, defaults={"due_at": timezone.now() + rest_after(watches.count())})
    _announce_push(work, item, branch, item.binding.number)


def take_in(work: Work, theirs_wins: bool = False) -> Moved:
    """`theirs_wins` is for a person who has seen the conflict and asked again."""
    item, mirror, name = work.item, work.mirror, work.item.branch_name
    try:
        tip = mirror.fetch(name)
    except NotFound:
        raise Failure(f"The branch {name} has been deleted, so nothing more was pushed.") from None
    if tip == item.pushed:
        return after_edit(work)
    head = tip
    if item.head != item.pushed and not mirror.is_ancestor(item.head, tip):
        # After a forced push, a merge would bring back the very commits that were taken out.
        tree = mirror.is_ancestor(item.pushed, tip) and mirror.merged_tree(item.head, tip)
        if tree:
            head = mirror.commit(
                tree, [item.head, tip], commit_message(work, f"Merge {name}"), access.author_of(work.repository)
            )
        elif theirs_wins:
            set_aside(work, item.head, "The unpushed fixes")
        else:
            reason = (
                f"Somebody's push to {name} conflicts with a fix that is not pushed yet, which is at "
                f"{fetch_hint(item)}. To go on from their push without it: "
                f"`{again_command(item)}`."
            )
            return work.finish(State.ESCALATED, reason)
    move_head(work, head)
    item.pushed, item.base_commit = tip, mirror.merge_base(mirror.fetch(item.base), head)
    item.pushed_at = timezone.now()
    work.worktree.reset(head)
    with work.commit():
        item.note(f"Took in somebody's push to {name}, at {tip[:10]}.")
        return after_setup(work, "check")
