"""Starting and cancelling runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import IntegrityError, transaction
from django.utils import timezone

from forge.git.worktree import remove
from tasks import home
from tasks.engine import jobs, transitions
from tasks.engine.app import wake
from tasks.models import Item, Job, Lane, Repository, Run, Verdict, Wave
from tasks.operations import preflight, repositories
from tasks.operations.intake import DEFAULT_LIMIT, MAX_ISSUES, Entry, Intake
from tasks.rules.errors import UsageError
from tasks.rules.states import AGENTS_PAUSED, LIVE, State, Wait
from tasks.rules.triage import into_waves

RACES = 3
JUDGED = (State.PLANNED, State.DECLINED, State.CONTESTED)


@dataclass(frozen=True)
class Request:
    repository: Repository
    kind: str = "run"  # or "triage"
    numbers: Sequence[int] = ()
    limit: int = DEFAULT_LIMIT
    slots: int | None = None
    again: bool = False


def find(run_id: int) -> Run:
    if run := Run.objects.select_related("repository").filter(pk=run_id).first():
        return run
    raise UsageError(f"There is no run {run_id}. `spar-web status` lists the live ones.")


def plan(request: Request) -> list[Entry]:
    """Checks everything that can be checked for free, and says what `start` would do."""
    repository, numbers = request.repository, list(dict.fromkeys(request.numbers))
    if max(len(numbers), request.limit) > MAX_ISSUES:
        raise UsageError(f"One run takes at most {MAX_ISSUES:,} issues. Ask for fewer.")
    preflight.require_agents(repository)
    preflight.require_usable(repositories.refresh(repository), to_write=request.kind == "run")
    repository.save(update_fields=["url", "default_branch", "login", "author_name", "author_email"])
    intake = Intake(repository, request.kind, again=request.again)
    entries = intake.named(numbers) if numbers else intake.backlog(request.limit)
    if any(entry.is_work for entry in entries):
        preflight.require_logins(repository)
        preflight.fetch_base(repository)
        if request.kind == "run":
            preflight.require_commands(repository)
    return entries


def start(request: Request, entries: list[Entry] | None = None) -> Run:
    """`entries` is a plan that a person has just been shown."""
    for _ in range(RACES):
        try:
            return _record(request, plan(request) if entries is None else entries)
        except IntegrityError:  # another request took one of these issues first, so plan again and adopt it
            entries = None
    raise UsageError("Other runs keep starting on the same issues. Try again in a moment.")


@transaction.atomic
def _record(request: Request, entries: list[Entry]) -> Run:
    request.repository.lock()
    run = Run.objects.create(repository=request.repository, kind=request.kind, slots=request.slots)
    if _overtaken(request.repository, entries):
        raise IntegrityError
    items = [_admit(run, entry) for entry in entries]
    run.items.add(*items)
    started = [item for item, entry in zip(items, entries, strict=True) if entry.admission.action == "start"]
    if request.again:  # only an ending that triage gave is a reason to doubt its verdicts
        judged = [
            e.earlier for e in entries if e.admission.action == "start" and e.earlier and e.earlier.state in JUDGED
        ]
        Verdict.objects.filter(issue__in=[item.issue_id for item in judged]).delete()
    # Whoever asks again has often just mended what an agent was paused for.
    request.repository.calls.exclude(retry_at=None).update(retry_at=None)
    paused = Job.objects.filter(run__repository=request.repository, item__waits_for__in=AGENTS_PAUSED)
    paused.update(due_at=timezone.now())
    _queue_triage(run, started)
    return run


def _overtaken(repository: Repository, entries: list[Entry]) -> bool:
    """Whether an issue that the plan would work has had another item since the plan was made."""
    seen = {entry.issue.number: entry.last_item for entry in entries if entry.admission.action != "adopt"}
    latest = Item.objects.filter(issue__repository=repository).order_by("pk").values_list("issue__number", "pk")
    return any(seen.get(number, pk) != pk for number, pk in dict(latest).items())


def _admit(run: Run, entry: Entry) -> Item:
    action, earlier, issue = entry.admission.action, entry.earlier, entry.issue
    if action == "adopt" and earlier:
        _adopt(run, earlier, entry.named)
        return earlier
    if entry.read_afresh or not issue.pk:
        issue.save()
    if earlier and action == "reopen":
        if earlier.digest != issue.digest:  # the approval answered an earlier wording
            earlier.approved = ""
        earlier.digest, earlier.named, earlier.allowances = issue.digest, True, earlier.allowances + 1
        earlier.findings.update(reraised=0)
        run.repository.trials.exclude(failure="").delete()
        transitions.reopen(earlier, "resume", "Reopened by a person.")
        return earlier
    if earlier and (action == "report" or (action == "skip" and earlier.reason == entry.admission.reason)):
        return earlier
    item = Item(
        issue=issue, run=run, kind=run.kind, named=entry.named, digest=issue.digest, reason="Waiting for triage."
    )
    if action == "skip":
        item.end(State.SKIPPED, entry.admission.reason)
    else:
        item.save()
    return item


def _adopt(run: Run, item: Item, named: bool) -> None:
    live = Item.objects.filter(pk=item.pk, state__in=LIVE)
    if run.kind == "run":
        live.update(kind="run", named=item.named or named)
    if item.state == State.WAITING and item.waits_for != Wait.RATE_LIMIT:
        theirs = Job.objects.filter(item=item) if hasattr(item, "job") else Job.objects.filter(wave=item.wave_id)
        theirs.filter(waits__gt=0, token="").update(due_at=timezone.now(), waits=1)
        wake(Lane.CONTROL)


def _queue_triage(run: Run, items: list[Item]) -> None:
    loop, by_number, sizes = run.repository.config.loop, {item.issue.number: item for item in items}, {}
    for number, item in by_number.items():
        shown = item.issue.excerpt(loop.max_issue_chars)
        sizes[number] = len(shown.text)
        if shown.cut:
            item.note(f"The issue is longer than max_issue_chars, so agents read it without {shown.cut}.")
    for numbers in into_waves(sizes, loop.max_triage_chars):
        wave = Wave.objects.create(run=run)
        Item.objects.filter(pk__in=[by_number[number].pk for number in numbers]).update(wave=wave)
        jobs.enqueue(wave, "open_wave")


def cancel(run: Run) -> int:
    """Ends the run's live items and returns how many. A worker that finds its job gone stops the agent."""
    with transaction.atomic():
        run.repository.lock()
        live = run.items.filter(state__in=LIVE).select_related("issue__repository")
        live = live.filter(kind="triage") if run.kind == "triage" else live  # it only reports on another run's work
        # A merge that has been asked for cannot be called back, so its job stays to find out what became of it.
        settling = Job.objects.filter(item__in=list(live.filter(pk__in=jobs.merging()).values_list("pk", flat=True)))
        unsettled = settling.update(cancelled=True)
        jobs.nudge(settling)
        items = list(live.exclude(job__cancelled=True))
        Job.objects.filter(item__in=items).delete()
        for item in items:
            transitions.end(item, *transitions.cancelled(item))
        emptied = list(Wave.objects.filter(items__in=items).exclude(items__state__in=LIVE).distinct())
        Job.objects.filter(wave__in=emptied).delete()
    for wave in emptied:
        remove(home.worktree(wave.folder_name))
    return len(items) + unsettled
