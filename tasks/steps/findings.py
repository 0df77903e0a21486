"""Keeps the findings ledger and the follow-ups that come out of it."""

from dataclasses import asdict

from tasks.engine.work import Work
from tasks.models import Finding, FollowUp
from tasks.models.finding import ENTRY_FIELDS
from tasks.rules.ledger import Entry, subject
from tasks.rules.review import becomes_followup, why_dropped
from tasks.rules.trust import digest


def ledger_of(work: Work) -> list[Entry]:
    return [finding.entry for finding in work.item.findings.all()]


def record(work: Work, before: list[Entry], after: list[Entry], agent: str) -> list[Entry]:
    """Stores the entries that changed, and returns them. Call it inside `commit`."""
    changed = [entry for entry in after if entry not in before]
    Finding.objects.bulk_create(
        [Finding(item=work.item, raised_by=agent, **asdict(entry)) for entry in changed],
        update_conflicts=True,
        unique_fields=["item", "number"],
        update_fields=[name for name in ENTRY_FIELDS if name != "number"],
    )
    for entry in changed:
        if becomes_followup(entry, work.repository.config.loop):
            _keep_followup(work, entry)
    return changed


def _keep_followup(work: Work, entry: Entry) -> None:
    item = work.item
    queued = FollowUp.objects.filter(item__run=item.run_id, state="queued").count()
    dropped = why_dropped(work.repository.config.loop, queued)
    parts = [entry.detail, entry.location, entry.reasoning, f"Found while working on #{item.issue.number}."]
    fields = {"title": entry.title, "body": "\n\n".join(filter(None, parts)), "reason": dropped}
    if not dropped:  # there is room for it now
        work.repository.followups.filter(subject=digest(subject(entry.title, entry.file)), state="dropped").delete()
    _, is_new = FollowUp.objects.get_or_create(
        repository=work.repository,
        subject=digest(subject(entry.title, entry.file)),
        defaults={"item": item, "state": "dropped" if dropped else "queued", **fields},
    )
    if is_new:
        fate = f"was dropped, though kept on record, because {dropped}" if dropped else "is queued"
        item.note(f"The follow-up from {entry.ref} {fate}.")
