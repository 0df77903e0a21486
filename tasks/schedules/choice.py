"""Finds the issues that pick-up may start, reading in full only those that the listing leaves in doubt."""

from datetime import datetime

from django.db.models import Max
from more_itertools import chunked

from forge.snapshots import IssueSummary
from tasks import access
from tasks.engine.intake import BATCH, Entry, Intake
from tasks.models import Item, Repository
from tasks.rules import pickup
from tasks.rules.compose import marker_in
from tasks.rules.states import UNDER_WAY, State
from tasks.rules.trust import has_approval_label

SMALLEST_BATCH = 10
MOST_REASONS = 3


class Choice:
    def __init__(self, repository: Repository, *, labelled_only: bool) -> None:
        self._repository, self._forge = repository, access.forge_of(repository)
        self._reader = self._forge if labelled_only else self._forge.for_polling()
        # A local repository has no labels, and no author but its operators.
        takes_all = repository.config.schedule.pick_up_issues == "all" or repository.is_folder
        self._takes_all = takes_all and not labelled_only
        items = Item.on_backlog(repository)
        worked = items.exclude(kind="triage").exclude(state=State.SKIPPED)
        self._ended: dict[int, datetime] = dict(worked.values_list("issue__number").annotate(Max("ended_at")))
        self._in_hand = set(items.filter(state__in=UNDER_WAY).values_list("issue__number", flat=True))
        self._passed_over: dict[int, str] = {}

    def among(self, numbers: list[int] | None) -> list[int]:
        """Those worth reading, lowest first. With no numbers, of all that are open."""
        if numbers is None:
            numbers = [summary.number for summary in self._reader.open_issues() if self._may_be_asked_for(summary)]
        floor = self._repository.config.loop.min_number
        return [number for number in numbers if number >= floor and number not in self._in_hand]

    def _may_be_asked_for(self, summary: IssueSummary) -> bool:
        ended = self._ended.get(summary.number)
        if has_approval_label(summary):
            return not ended or summary.updated_at > ended
        if ended or summary.assignees or self._needs_label(summary):
            return False
        return self._forge.can_write(summary.author)

    def _needs_label(self, issue: IssueSummary) -> bool:
        """What the service filed always does, or its follow-ups would breed without end."""
        if not self._takes_all or not self._forge.can_write(issue.author):
            return True
        return bool(marker := marker_in(issue.body)) and self._repository.writes.filter(marker=marker).exists()

    def first(self, room: int, numbers: list[int]) -> list[Entry]:
        intake, size = Intake(self._repository, "run", again=False), min(max(room, SMALLEST_BATCH), BATCH)
        entries: list[Entry] = []
        for batch in chunked(numbers, size):
            for number, issue in sorted(self._reader.issues(batch).items()):
                ended = self._ended.get(number)
                why = pickup.unasked(
                    issue, self._forge.can_write, needs_label=self._needs_label(issue), worked_until=ended
                )
                if not why and (entry := intake.entry(issue, named=False)).admission.action == "start":
                    entries.append(entry)
                elif not ended or not why:
                    self._passed_over[number] = why or entry.admission.reason or "It is as it was when last worked."
                if len(entries) == room:
                    return entries
        return entries

    def account(self, opening: str) -> str:
        reasons = [f"Passed over #{number}: {why}" for number, why in self._passed_over.items()]
        more = len(reasons) - MOST_REASONS
        return " ".join([opening, *reasons[:MOST_REASONS], *[f"Passed over {more:,} more."] * (more > 0)])
