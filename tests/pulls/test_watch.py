"""The comment watch, and the schedule that reviews new pull requests."""

import pytest

from tests.schedules.story import RARELY, count, from_github, new_secret, schedule, tick
from tests.support.checkin import pull_with, remarks_in, script
from tests.support.programs import until
from tests.support.up import service_up

PROMPTLY = "[git]\nwatch_delay = 0\n"
# Looks until no watched pull request has anything left to read.
_LOOK = """
import time
from tasks.models import CommentWatch, Repository
from tasks.schedules.ticks import unattended
from tasks.watching.looking import in_force, look
repository = Repository.objects.get()
while True:
    assert unattended(repository, "watch", look) is None
    if not in_force(repository).exclude(unread_since=None).exists():
        break
    time.sleep(0.5)
"""


def look(service):
    """How many check-ins there have been, once the watch has read all that there is."""
    service.cli("shell", "-v", 0, "-c", _LOOK)
    return len(service.sql("SELECT 1 FROM tasks_item WHERE kind = 'checkin'"))


def work_off(service):
    worker = service.start("worker")
    until(lambda: not count(service, "job"), 120)
    worker.terminate()
    worker.wait(60)


@pytest.mark.every_host
def test_writers_comments_make_one_checkin_and_nothing_else_makes_any(service, hosted, agents):
    script(agents)
    issue, theirs = hosted.issue("Add a file"), pull_with(hosted)
    service.add(hosted, PROMPTLY)
    own = service.run(issue)[issue]["pull_request"]
    hosted.pull_comment(theirs, "Is anybody watching this one?")
    hosted.pull_comment(own, "IMPLEMENT my idea, says an outsider", by="stranger")
    hosted.pull_comment(own, "A bot always has something to say", by="helper[bot]")
    assert look(service) == 0

    hosted.pull_comment(own, "Why this name?")
    hosted.thread(own, f"change-{issue}.txt", 1, "And why this line?")
    assert look(service) == 1
    work_off(service)

    heard = {text for call in agents.seen("checkin") for text in remarks_in(call).values()}
    assert heard == {"Why this name?", "And why this line?", "IMPLEMENT my idea, says an outsider"}
    assert len(hosted.threads(own)[0].bodies) == 2
    hosted.pull_comment(own, "A bot answers the service too", by="helper[bot]")
    assert look(service) == 1

    hosted.close_pull(own)
    assert (look(service), count(service, "commentwatch")) == (1, 0)


def test_the_service_watches_on_request_and_the_settings_hold(service, github, agents):
    script(agents)
    issue, theirs = github.issue("Add a file"), pull_with(github)
    service.add(github, f"{PROMPTLY}watch_comments = false\nwatch_bots = true\n[loop]\nmin_number = 50")
    own = service.run(issue)[issue]["pull_request"]
    assert "has no open pull request 99" in service.refusal("watch", "project", 99)
    assert service.cli("watch", "project", theirs).stdout.startswith(f"{theirs}\tat the request of")
    secret = new_secret(service)

    with service_up(service) as up:
        until(lambda: service.sql("SELECT 1 FROM tasks_commentwatch WHERE activity != '' AND unread_since IS NULL"))
        service.sql("UPDATE tasks_commentwatch SET due_at = '2999-01-01'")  # only the webhook can bring a look
        github.pull_comment(own, "Nobody asked for this one to be watched.")
        github.pull_comment(theirs, "Why does it fail?", by="helper[bot]")
        event = {"action": "created", "issue": {"number": theirs, "pull_request": {"url": "x"}}}
        assert from_github(up, secret, "issue_comment", event) == (202, "accepted")
        until(lambda: service.states().get(theirs) == "answered")

    assert [len(github.pull_comments(number)) for number in (own, theirs)] == [1, 2]
    assert service.cli("watch", "project", theirs, "--stop").stdout == ""
    assert "is not being watched" in service.refusal("watch", "project", theirs, "--stop")


def test_a_schedule_reviews_each_new_head_once(service, github, agents):
    number, fork = pull_with(github), github.fork_pull({"fork.txt": "x"})
    service.add(github, schedule(reviews=RARELY))

    assert tick(service, "reviews") == ("done", f"Started on 1 pull request: #{number}.")
    assert tick(service, "reviews")[0] == "idle"
    work_off(service)
    assert (service.states(), tick(service, "reviews")[0]) == ({number: "reviewed"}, "idle")

    github.push("work", {"more.txt": "x"})
    service.configure(schedule('reviews_of = "all"', reviews=RARELY))
    assert tick(service, "reviews") == ("done", f"Started on 2 pull requests: #{number}, #{fork}.")


def test_a_long_listing_is_followed_by_a_rest_that_only_a_webhook_breaks(service, github, agents):
    issue = github.issue("Add a file")
    service.add(github, PROMPTLY)
    service.run(issue)
    slow_look = """
import time
from datetime import timedelta
from django.utils import timezone
from tasks.models import CommentWatch
from tasks.rules import waiting
from tasks.watching import looking
waiting.MANY, waiting.REST_FOR_MANY = 1, waiting.SELDOMEST_LOOK
looking.AFTER_TROUBLE = timedelta(seconds=0.5)  # so that the listing outlasts the claim
make_due = lambda: CommentWatch.objects.update(due_at=timezone.now())
looking._drop_closed = lambda *args: (time.sleep(0.6), {hooked} and make_due())
make_due()
looking.watch()
print((CommentWatch.objects.get().due_at - timezone.now()).total_seconds())
"""

    def next_look(*, hooked):
        return float(service.cli("shell", "-v", 0, "-c", slow_look.format(hooked=hooked)).stdout)

    assert 300 < next_look(hooked=False) <= 600
    assert next_look(hooked=True) <= 0
