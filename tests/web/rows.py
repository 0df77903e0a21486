"""Rows for the pages to show, made without running anything."""

from itertools import cycle

from tasks.models import AgentCall, Binding, Event, Finding, FollowUp, Issue, Item, Repository, Run, Wave


def repository(name="shop"):
    return Repository.objects.get_or_create(name=name, forge="github", url=f"https://example.com/{name}")[0]


def run_of(states, text="Some `words`.", url="https://example.com/shop/1", into=None):
    """A run with an item in each state, numbered in order. Each has been through two rounds, and all say `text`."""
    repo = into or repository()
    run, first = Run.objects.create(repository=repo, kind="run"), repo.issues.count() + 1
    wave = Wave.objects.create(run=run)
    issues = Issue.objects.bulk_create(
        Issue(repository=repo, number=number, title=text, url=url) for number in range(first, first + len(states))
    )
    items = Item.objects.bulk_create(
        Item(issue=issue, run=run, wave=wave, kind="run", state=state, reason=text, round=2)
        for issue, state in zip(issues, states, strict=True)
    )
    run.items.add(*items)
    Event.objects.bulk_create(Event(item=item, text=text) for item in items for _ in range(10))
    Binding.objects.bulk_create(
        Binding(repository=repo, item=item, number=1000 + item.issue.number, url=url, branch=text, base=text)
        for item in items
    )
    said = {"raised_by": text, "title": text, "detail": text, "file": text, "reasoning": text}
    Finding.objects.bulk_create(
        Finding(item=item, number=number, severity="blocking", in_scope=True, round=1, status=status, **said)
        for item in items
        for number, status in enumerate(("fixed", "refuted"), 1)
    )
    FollowUp.objects.bulk_create(
        FollowUp(repository=repo, item=item, subject=item.pk, title=text, body=text, reason=text, state=state)
        for item, state in zip(items[::5], cycle(("queued", "dropped")))
    )
    paid = {"repository": repo, "agent": text, "model": text, "outcome": "answered", "error": text}
    paid |= {"seconds": 90, "input_tokens": 12_000, "output_tokens": 500, "cost_usd": 0.25}
    steps = (("implement", 0), ("review", 1), ("respond", 1), ("review", 2))
    AgentCall.objects.bulk_create(
        [
            *(AgentCall(wave=wave, step="triage", **paid) for _ in range(2)),
            *(AgentCall(item=item, step=step, round=number, **paid) for item in items for step, number in steps),
        ]
    )
    return run
