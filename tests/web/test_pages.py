"""What the pages say."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from spar_web.console import formats
from tasks.models import AgentCall, Job, Run, Worker
from tests.web.rows import repository, run_of

NO_WORKER = "No worker is running"


def listed(reply, kind="issue"):
    assert reply.status_code == 200
    return [int(number) for number in re.findall(rf'<li id="{kind}-(\d+)"', reply.text)]


def test_an_empty_list_says_what_to_do_next(person):
    assert "spar-web repo add" in person.get("/runs").text
    repository("shop")
    assert "spar-web run shop" in person.get("/runs").text
    assert "no open issue" in person.get(f"/runs/{run_of([]).pk}").text


def test_runs_are_paged_from_the_newest(person):
    runs = [run.pk for run in Run.objects.bulk_create(Run(repository=repository(), kind="run") for _ in range(35))]

    first, second = (listed(person.get("/runs", {"page": page}), "run") for page in (1, 2))

    assert first + second == runs[::-1]
    assert listed(person.get("/runs?page=9999999999999999999999"), "run") == second
    assert listed(person.get("/runs?page=junk"), "run") == first


def test_failures_and_waits_come_first_whatever_the_page(person):
    url = f"/runs/{run_of(['approved'] * 22 + ['declined', 'working', 'waiting', 'failed']).pk}"

    assert listed(person.get(url)) == [26, 25, 24, *range(1, 18)]
    assert listed(person.get(url, {"page": 2})) == list(range(18, 24))
    assert listed(person.get(url, {"state": "approved", "page": 2})) == [21, 22]
    assert "No issue is merged now" in person.get(url, {"state": "merged"}).text


def test_a_run_totals_its_calls_with_triage_counted_once(person):
    run = run_of(["approved", "approved"])
    AgentCall.objects.filter(step="triage").update(cost_usd=None, input_tokens=None, output_tokens=None)

    totals = re.findall(r"<dd[^>]*>([^<]+)", person.get(f"/runs/{run.pk}").text)

    assert totals == ["2 ", "10", "15 min 0 s", "100,000", "$2.00", "2 calls reported none"]


def test_text_from_issues_agents_and_forges_stays_text(person):
    run = run_of(["failed"], text='"><b>bold</b> `<b>` {{ run }}', url="javascript:void(0)")

    page = person.get(f"/runs/{run.pk}").text

    assert "<b>" not in page
    assert "&#34;&gt;&lt;b&gt;bold&lt;/b&gt; <code>&lt;b&gt;</code> {{ run }}" in page
    assert "javascript:" not in page


def test_a_prompt_and_a_transcript_are_served_as_plain_text(person):
    call = run_of(["working"]).items.get().calls.first()
    call.prompt_file.parent.mkdir(parents=True, exist_ok=True)
    call.prompt_file.write_text("<html>é")

    prompt = person.get(f"/calls/{call.pk}/prompt")

    assert prompt.getvalue().decode() == "<html>é"
    assert (prompt["Content-Type"], prompt["X-Content-Type-Options"]) == ("text/plain; charset=utf-8", "nosniff")
    assert "has no transcript" in person.get(f"/calls/{call.pk}/transcript").text


@pytest.mark.parametrize("path", ["/runs/7", f"/runs/{10**30}", "/calls/7/prompt", "/elsewhere"])
def test_what_does_not_exist_says_so(person, path):
    reply = person.get(path)

    assert reply.status_code == 404
    assert "There is nothing here" in reply.text


def test_it_warns_only_of_work_that_a_worker_would_move(person):
    served, stalled, asking, ended = (run_of([state]) for state in ("working", "queued", "waiting", "approved"))
    Job.objects.create(run=asking, item=asking.items.get(), step="implement", due_at=None)
    worker = Worker.objects.create(name="w", host="another machine", slots=1, run=served, seen_at=timezone.now())

    warned = [run for run in (served, stalled, asking, ended) if NO_WORKER in person.get(f"/runs/{run.pk}").text]

    assert warned == [stalled]
    assert NO_WORKER in person.get("/runs").text
    worker.run = None
    worker.save()
    assert NO_WORKER not in person.get("/runs").text


def test_the_number_of_queries_does_not_grow_with_the_rows(person):
    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            assert person.get(path).status_code == 200
        return len(captured)

    small = run_of(["working"])
    person.get("/runs")
    few = queries("/runs"), queries(f"/runs/{small.pk}")
    large = [run_of(["working", "failed", "approved"] * size) for size in (1, 1, 1, 30)][-1]

    assert (queries("/runs"), queries(f"/runs/{large.pk}")) == few


@pytest.mark.parametrize(
    ("seconds", "shown"), [(0.04, "0.0 s"), (9.96, "10 s"), (59.6, "1 min 0 s"), (3599.7, "1 h 0 min")]
)
def test_a_duration_rounds_into_the_next_unit(seconds, shown):
    assert formats.duration(seconds) == shown


def test_an_unknown_or_tiny_cost_never_reads_as_free():
    assert [formats.dollars(amount) for amount in (None, 0, 0.001)] == ["\N{EN DASH}", "$0.00", "<$0.01"]
