from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from forge.errors import ForgeError, NotFound, Outage, Refused
from forge.transport import Transport
from tests.support.github import faults, run_github
from tests.support.github.faults import Answer
from tests.support.programs import until


@pytest.fixture
def server(github):
    github.issue("First")
    return github.server


@pytest.fixture
def http(github, server):
    return Transport(f"{server.url}/api/v3/repos/{github.slug}", f"Bearer {github.token}")


def numbers(http):
    return [issue["number"] for issue in http.pages("/issues", {"per_page": 2, "direction": "asc"})]


def statuses(server):
    return [request.status for request in server.requests]


def comment(http):
    return http.write("POST", "/issues/1/comments", {"body": "Once."})


def test_unchanged_pages_are_asked_for_conditionally(github, server, http):
    for _ in range(4):
        github.issue("More")

    assert numbers(http) == numbers(http) == [1, 2, 3, 4, 5]
    assert statuses(server) == [200] * 3 + [304] * 3
    github.close(5)
    assert numbers(http) == [1, 2, 3, 4]


def test_an_entry_after_a_full_last_page_is_seen(github, http):
    github.issue("Second")
    assert numbers(http) == [1, 2]

    github.issue("Third")

    assert numbers(http) == [1, 2, 3]


def test_a_failed_page_fails_the_list(github, server, http):
    github.issue("Second"), github.issue("Third")
    server.inject(faults.status(502), after=1, times=None)

    with pytest.raises(Outage):
        numbers(http)


@pytest.mark.parametrize("answer", [Answer(200, b"<html>"), Answer(200), Answer.json(200, {"message": "Hello"})])
def test_an_answer_that_is_no_list_is_not_an_empty_one(server, http, answer):
    server.inject(lambda request, serve: answer, times=None)

    with pytest.raises(Outage):
        numbers(http)


@pytest.mark.parametrize("fault", [faults.hang_up(), faults.status(503)])
def test_a_read_is_tried_again(server, http, fault):
    server.inject(fault, times=2)

    assert numbers(http) == [1]


@pytest.mark.parametrize("code", [None, 502, 504])
def test_a_write_whose_reply_is_lost_is_never_resent(github, server, http, code):
    http.get("/issues/1")  # a kept-alive connection is where clients like to resend
    server.inject(faults.lost_reply(code))

    with pytest.raises(Outage):
        comment(http)

    assert github.comments(1) == ["Once."]
    assert server.count("issues/create-comment") == 1


@pytest.mark.parametrize(("code", "raised"), [(403, Refused), (404, NotFound), (410, NotFound), (422, Refused)])
def test_a_refusal_is_final(server, http, code, raised):
    server.inject(faults.status(code, "No."))

    with pytest.raises(raised):
        http.get("/issues/1")
    assert server.count() == 1


def dated(request, serve):
    when = format_datetime(datetime.now(UTC) + timedelta(seconds=900), usegmt=True)
    return Answer(429, headers={"Retry-After": when})


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        (faults.rate_limit(1800), 1800),
        (faults.secondary_rate_limit(300), 300),
        (faults.secondary_rate_limit(300, code=429), 300),
        (faults.secondary_rate_limit(None), 60),
        (faults.status(429, headers={"Retry-After": "soon"}), 60),
        (dated, 900),
        (faults.rate_limit(-600), 60),  # this machine's clock is ahead
        (faults.rate_limit(10**9), 3660),
    ],
)
def test_a_rate_limit_is_one_wait_that_every_thread_shares(server, http, fault, seconds):
    def wake_up(index):
        with pytest.raises(Outage) as caught:
            comment(http) if index % 2 else http.get("/issues/1")
        assert caught.value.kind == "rate_limit"
        return caught.value.retry_at

    server.inject(fault)
    before = datetime.now(UTC)
    first = wake_up(0)

    assert before - timedelta(seconds=1) <= first - timedelta(seconds=seconds) <= datetime.now(UTC)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(wake_up, range(8))) == {first}
    assert server.count() == 1


def test_a_shorter_limit_does_not_cut_a_longer_one(http):
    longer = http.rate_limited({"Retry-After": "600"})

    assert http.rate_limited({"Retry-After": "5"}).retry_at == longer.retry_at


def test_requests_resume_after_the_wait(server, http):
    server.inject(faults.secondary_rate_limit(1))
    with pytest.raises(Outage) as caught:
        numbers(http)

    until(lambda: datetime.now(UTC) > caught.value.retry_at)

    assert numbers(http) == [1]


@pytest.mark.parametrize("code", [301, 302, 307, 308])
def test_a_redirected_write_stays_a_write(github, server, http, code):
    server.inject(faults.redirect(code=code))

    comment(http)

    assert github.comments(1) == ["Once."]


def test_see_other_means_that_a_write_may_have_landed(github, server, http):
    server.inject(lambda request, serve: serve() and faults.redirect(code=303)(request, serve))

    with pytest.raises(Outage):
        comment(http)
    assert github.comments(1) == ["Once."]


def test_a_redirect_loop_ends(server, http):
    server.inject(faults.redirect(), times=None)

    with pytest.raises(ForgeError, match="loop"):
        numbers(http)


def test_neither_a_redirect_nor_a_link_takes_the_token_elsewhere(github, server, http, mirror_of):
    def relink(request, serve):
        answer = serve()
        answer.headers["Link"] = answer.headers["Link"].replace(server.url, elsewhere.url)
        return answer

    github.issue("Second"), github.issue("Third")
    with run_github() as elsewhere:
        server.inject(relink)
        assert numbers(http) == [1, 2, 3]
        server.inject(faults.redirect(elsewhere.url), on="*", times=None)
        for ask in (numbers, comment):
            with pytest.raises(ForgeError, match="may not follow"):
                ask(http)
        with pytest.raises(Outage):
            mirror_of(github).fetch("main")

        assert elsewhere.requests == []


def test_netrc_does_not_replace_the_token(http, operator_home):
    (operator_home / ".netrc").write_text("machine 127.0.0.1 login someone password else\n")

    assert numbers(http) == [1]


def test_a_server_that_quotes_the_token_does_not_get_it_into_a_message(github, server, http):
    server.inject(faults.status(400, f"Bad header: Bearer {github.token}"))

    with pytest.raises(Refused, match="Bad header") as caught:
        numbers(http)
    assert github.token not in str(caught.value)
