"""The two agents take turns on the pull request."""

from typing import Any

from tasks.agents.roster import Agent
from tasks.engine.repeating import again_command
from tasks.engine.work import Moved, Work
from tasks.models import SavedReview
from tasks.rules import compose, ledger
from tasks.rules.answers import Report, Response, Review
from tasks.rules.errors import Failure
from tasks.rules.review import may_review, turn_after_review, turn_before_review, unmet_criteria
from tasks.rules.states import State
from tasks.steps.asking import Question, ask, issue_values
from tasks.steps.commands import after_edit
from tasks.steps.edits import commit_edits
from tasks.steps.findings import keep_noted, ledger_of, record
from tasks.steps.implement import ask_person
from tasks.steps.wanted import look_ahead

MAX_QUOTED_DIFF_CHARS = 200_000


def next_review(work: Work) -> Moved:
    item = work.item
    turn = turn_before_review(item.round, item.round_limit, unread_commits=item.head != item.reviewed)
    if turn.action == "escalate":
        return _escalate(work, turn.reason)
    return work.go("review", closing=turn.action == "close")


def _unless_saved(work: Work, comment: str) -> str:
    """Where the service is not to comment, the outcome is kept for a person to post."""
    keeps = bool(comment) and work.repository.config.style.pr_comments == "none"
    with work.commit():
        SavedReview.objects.filter(item=work.item).delete()  # an earlier outcome no longer holds
        if keeps:
            SavedReview.objects.create(item=work.item, head=work.item.pushed, text=comment)
    return "" if keeps else comment


def _escalate(work: Work, why: str) -> Moved:
    keep_noted(work)
    comment = _unless_saved(work, compose.escalated_comment(work.gate, why, ledger_of(work)))
    reason = f"{why}\nSettle it on the pull request, or grant more rounds: `{again_command(work.item)}`."
    return work.finish(State.ESCALATED, reason, comment)


def _round_comment(work: Work, heading: str, summary: str, entries: list[ledger.Entry]) -> str:
    speaks = work.repository.config.style.pr_comments == "rounds"
    return compose.round_comment(work.gate, heading, summary, entries) if speaks else ""


def _authors(work: Work) -> set[str]:
    """An agent whose identity has changed since it edited, as an upgrade can have it, is known by its name."""
    now = {agent.name: agent.identity for seat in work.seats for agent in seat}
    authors = set(work.item.authors)
    if not (unknown := authors - set(now.values())):
        return authors
    earlier = work.repository.calls.filter(item__issue=work.item.issue_id, identity__in=unknown)
    return authors | {now[name] for name in earlier.values_list("agent", flat=True) if name in now}


def reviewers(work: Work) -> tuple[int, list[Agent]]:
    """Custody: the seat that did not move the head, less any agent that wrote the edits as the other's fallback."""
    authors = _authors(work)
    for seat in (1 - work.item.editor, work.item.editor):
        agents = work.seats[seat]
        if allowed := may_review([agent.identity for agent in agents], authors):
            return seat, [agents[index] for index in allowed]
    raise Failure("Every agent had a hand in these edits, through a fallback, so none of them can review them.")


def _new_edits(work: Work, before: list[ledger.Entry]) -> str | None:
    """What answered the last round's blockers, if a review can go by that alone. A reopened item is read whole."""
    item, mirror = work.item, work.mirror
    answers_blockers = any(entry.severity == "blocking" and entry.round == item.round for entry in before)
    if not (answers_blockers and item.read and item.read == item.reviewed and item.allowances == 1):
        return None
    if not (mirror.is_ancestor(item.base_commit, item.read) and mirror.is_ancestor(item.read, item.head)):
        return None
    return diff if len(diff := mirror.diff(item.read, item.head)) <= MAX_QUOTED_DIFF_CHARS else None


def _change(work: Work, new_edits: str | None) -> dict[str, Any]:
    item, report = work.item, Report(**work.item.report)
    if new_edits is None:
        stat, diff = work.mirror.stat_and_diff(item.base_commit, item.head)
    else:
        stat, diff = work.mirror.diff_stat(item.base_commit, item.head), new_edits
    told = [report.title, report.summary, *report.changes, report.testing, report.notes]
    return {
        "description": "\n".join(filter(None, told)),
        "stat": stat,
        "diff": diff if len(diff) <= MAX_QUOTED_DIFF_CHARS else "",
        "only_new": new_edits is not None,
        "fork_point": item.base_commit[:12],
        "last_read": item.read[:12],
        "edited": item.read != item.head,
    }


def review(work: Work, closing: bool, shape: type[Review] = Review, template: str = "", foreign: bool = False) -> Moved:
    item, before = work.item, ledger_of(work)
    change = _change(work, None if closing or foreign else _new_edits(work, before))
    if not change["stat"]:
        return _escalate(work, "The fixes have undone the whole change.")
    number, criteria = item.round + 1, item.criteria
    values = {
        **issue_values(work),
        **change,
        "criteria": "\n".join(f"{position}. {text}" for position, text in enumerate(criteria, 1)),
        "entries": [entry for entry in before if entry.status != "cleared"],
        "round": number,
        "final": number >= item.round_limit,
        "closing": closing,
        "foreign": foreign,
    }
    stage = "close" if closing else "review_1" if number == 1 else "review_rest"
    seat, agents = reviewers(work)
    question = Question("review", stage, shape, values, [item.issue.number], number, template=template, foreign=foreign)
    answered = ask(work, agents, question)
    answer = answered.answer
    after = ledger.after_review(before, answer.findings, number)
    was_shown = change["only_new"] or bool(change["diff"])
    read_everything = was_shown if answer.read_everything is None else answer.read_everything
    turn = turn_after_review(after, closing=closing, read_everything=read_everything)
    if turn.action not in ("approve", "escalate") and work.repository.config.style.pr_comments != "rounds":
        look_ahead(work)
    heading = "Closing pass" if closing else f"Review, round {number}"
    item.reviewed, item.round = item.head, item.round if closing else number
    item.read = item.head if read_everything else item.read
    with work.commit():
        changed = record(work, before, after, answered.agent)
        blockers = ", ".join(entry.ref for entry in after if entry.blocks)
        item.note(f"{heading}, by {answered.agent}: {f'blocked on {blockers}' if blockers else 'no blockers'}.")
        if turn.action == "escalate":
            return _escalate(work, turn.reason)
        comment = _round_comment(work, heading, answer.summary, changed)
        if turn.action == "approve":
            unmet = item.unmet if item.kind == "spec" else unmet_criteria(criteria, answer.criteria)
            return _approve(work, answered.agent, number, after, unmet, comment)
        own = answer.next_action == "fix_myself" and read_everything  # or the author would vouch for its own code
        return work.say_then(comment, "respond", seat=seat if own else item.editor, own_findings=own)


def _approve(work: Work, reviewer: str, number: int, entries: list[ledger.Entry], unmet: list[str], said: str) -> Moved:
    """The outcome comment leaves out what an earlier approval has told already."""
    item = work.item
    keep_noted(work)
    news = [entry for entry in entries if entry.round > item.approved_round]
    outcome = _unless_saved(work, compose.approved_comment(work.gate, item.head, news, unmet * (unmet != item.unmet)))
    item.approved, item.approved_round, item.reviewer, item.unmet = item.head, number, reviewer, unmet
    if outcome:
        return work.say_then(said, "comment", body=outcome, then="conclude", args={})
    return work.say_then(said, "conclude")


def respond(work: Work, seat: int, own_findings: bool, shape: type[Response] = Response, template: str = "") -> Moved:
    item, before = work.item, ledger_of(work)
    entries = [entry for entry in before if entry.blocks or (entry.status, entry.severity) == ("noted", "non-blocking")]
    values = {**issue_values(work), "entries": entries, "own_findings": own_findings}
    question = Question(
        "respond", "respond", shape, values, [item.issue.number], item.round, True, template, resumes=True
    )
    answered = ask(work, work.seats[seat], question)
    answer = answered.answer
    commit_edits(work, seat, answered.identity, f"Address review round {item.round}", answer.summary)
    if answer.question.strip():
        return ask_person(work, answered.agent, answer.question)
    committed = item.head != item.reviewed
    after = ledger.after_response(before, answer.dispositions, committed=committed)
    with work.commit():
        changed = record(work, before, after, answered.agent)
        told = ", ".join(f"{entry.ref} {entry.status}" for entry in changed) or "nothing settled"
        item.note(f"{answered.agent} answered round {item.round}: {told}.")
        if comment := _round_comment(work, f"Answer to round {item.round}", answer.summary, changed):
            return work.say_then(comment, "check" if committed else "publish")
        return after_edit(work) if committed else next_review(work)
