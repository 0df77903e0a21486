"""Who gets in."""

import re
import time

import pytest
from django.contrib.auth.models import User
from django.urls import get_resolver

from spar_web.service import address, links
from tests.web.rows import run_of


@pytest.fixture
def link(db):
    with address.listening(0):
        return links.sign_in_link().removeprefix(address.origin())


def test_every_route_but_health_and_signing_in_is_closed(stranger):
    run_of(["approved"])
    paths = ["/" + re.sub("<.*?>", "1", str(route.pattern)) for route in get_resolver().url_patterns]

    opened = [path for path in paths if not stranger.get(path).get("Location", "").startswith("/sign-in?next=")]

    assert len(paths) > 5
    assert opened == ["/sign-in", "/healthz"]


def test_health_says_only_what_is_missing(stranger):
    reply = stranger.get("/healthz")

    assert (reply.status_code, reply.json()) == (503, {"ok": False, "missing": "worker"})


def test_a_link_signs_in_an_account_that_has_no_password(stranger, link):
    assert stranger.head(link).status_code == 405

    assert stranger.get(link).url == "/runs"

    assert stranger.get("/runs").status_code == 200
    assert stranger.get(link).url == "/runs"
    assert not User.objects.get().has_usable_password()


def test_a_link_expires(stranger, link, monkeypatch):
    later = time.time() + 15 * 60 + 1
    monkeypatch.setattr(time, "time", lambda: later)

    reply = stranger.get(link)

    assert reply.status_code == 403
    assert "spar-web link" in reply.text


@pytest.mark.parametrize("key", ["", "AAAA", "é" * 40, "A" * 43])
def test_a_mistyped_link_is_refused(stranger, link, key):
    assert stranger.get("/sign-in", {"key": key}).status_code == 403


def test_a_link_leads_only_to_these_pages(stranger, link):
    assert stranger.get(f"{link}&next=https://example.com/").url == "/runs"


def test_signing_out_takes_the_pages_own_form(person):
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', person.get("/runs").text)[1]
    assert person.get("/sign-out").status_code == 405
    assert "This form has expired" in person.post("/sign-out").text

    person.post("/sign-out", {"csrfmiddlewaretoken": token})

    assert person.get("/runs").status_code == 302


@pytest.mark.parametrize("path", ["/runs", "/healthz", "/static/console.css"])
def test_another_host_name_is_refused(person, path):
    reply = person.get(path, headers={"Host": "example.com"})

    assert reply.status_code == 400
    assert "SPAR_URL" in reply.text


@pytest.mark.parametrize("path", ["/runs", "/runs/404", "/healthz"])
def test_no_reply_may_be_framed_stored_or_run_foreign_script(person, path):
    reply = person.get(path)

    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(reply["Content-Security-Policy"].split("; "))
    assert "unsafe" not in reply["Content-Security-Policy"]
    assert reply["Cache-Control"] == "no-store"
