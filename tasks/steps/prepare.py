"""From a place in the plan to a worktree."""

from forge import snapshots
from tasks.engine.work import Moved, Work
from tasks.models import Item
from tasks.reading import take_text, vetted
from tasks.rules import trust
from tasks.rules.intake import Candidate, ineligible
from tasks.rules.states import State, Wait
from tasks.steps.commands import after_setup
from tasks.steps.edits import restore
from tasks.steps.triage import CHANGED


def await_dependencies(work: Work) -> Moved:
    """A dependency is met once its issue is closed, unless triage closed it."""
    needs = work.item.depends_on
    issues = work.forge.issues(needs)
    theirs = Item.objects.filter(issue__repository=work.repository, issue__number__in=needs).order_by("pk")
    latest = dict(theirs.values_list("issue__number", "state"))
    unmet = [n for n in needs if n in issues and (issues[n].open or latest.get(n) == State.DECLINED)]
    if not unmet:
        return work.go("prepare")
    listed = ", ".join(f"#{number}" for number in unmet)
    return work.wait(
        Wait.DEPENDENCY, f"It needs {listed} merged first. To start regardless: `{work.command('approve')}`."
    )


def reread(work: Work) -> tuple[snapshots.Issue | None, str]:
    """The issue as it is now, and why no pull request may be opened for it, if there is a reason."""
    item, number = work.item, work.item.issue.number
    issue = work.forge.issues([number]).get(number)
    if not issue:
        return None, "The issue has been deleted or moved."
    return issue, ineligible(Candidate(number, item.named, issue.open, True, issue.assignees, issue.open_pulls, None))


def prepare(work: Work) -> Moved:
    item = work.item
    issue, objection = reread(work)
    if objection or not issue:
        return work.end(State.SKIPPED, objection)
    if trust.wording(issue) != item.issue.approved_wording:
        return work.end(State.SKIPPED, CHANGED)
    take_text(item.issue, issue, vetted(work.repository, work.forge, issue))
    item.digest, item.base = item.issue.digest, work.repository.base
    item.base_commit = item.head = work.mirror.fetch(item.base)
    item.round_limit = work.repository.config.loop.max_rounds
    work.worktree.reset(item.head)
    with work.commit():
        item.issue.save()
        return after_setup(work, "implement")


def resume(work: Work) -> Moved:
    """A person asked again for an item that has commits. It keeps its findings, and gets fresh rounds."""
    item = work.item
    restore(work)
    item.round_limit = item.round + work.repository.config.loop.max_rounds
    if item.pushed:
        return after_setup(work, "take_in")
    return after_setup(work, "check" if item.report else "implement")
