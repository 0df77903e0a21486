import re

from hypothesis import given
from hypothesis import strategies as st

from forge.references import claimed_issues
from tasks.rules import compose
from tasks.rules.answers import Report
from tasks.rules.ledger import Entry
from tests.rules.words import CI_SKIP, MARKDOWN, MARKER, MENTION, SECRET, awkward, gate, gates, inline_tokens

OWN_BLOCKS = {"paragraph", "heading", "bullet_list", "list_item", "inline"}
OWN_HEADINGS = r"Changes|Testing|Notes|Blocking|Fixed|Refuted|Noted|Left for a follow-up|Not shown to be met, .*"


def entry(status="open", severity="blocking", title="Off by one", detail="At the end.", file="a.py", reasoning=""):
    return Entry(1, severity, title, detail, file, 3, True, 1, status, reasoning)


def assert_inert(body, claims=frozenset()):
    blocks, inline = MARKDOWN.parse(body), inline_tokens(body)
    assert {re.sub("_(open|close)$", "", token.type) for token in blocks} <= OWN_BLOCKS
    for index, token in enumerate(blocks):
        assert token.type != "heading_open" or re.fullmatch(OWN_HEADINGS, blocks[index + 1].content)
    assert not {token.type for token in inline} & {"html_inline", "image", "link_open"}
    prose = "".join(token.content if token.type == "text" else "\n" for token in inline if token.type != "code_inline")
    assert not any(MENTION.search(token.content) for token in inline if token.type == "text")
    assert claimed_issues(body) == claims
    assert claimed_issues(prose) <= claims
    assert not CI_SKIP.search(body)
    assert not re.search(r"^\s*/", body, re.M)
    assert not compose.marker_in(body)
    assert SECRET not in prose + body


@given(gates, st.lists(awkward, min_size=5, max_size=5), st.booleans())
def test_nothing_in_a_report_comes_alive_in_the_pull_requests_body(gate, words, closes):
    report = Report(status="completed", summary=words[0], changes=words[1:3], testing=words[3], notes=words[4])
    body = compose.pull_body(gate, report, 7, closes=closes)
    assert_inert(body, {7})
    assert claimed_issues(body, closing_only=True) == ({7} if closes else set())


@given(gates, st.lists(awkward, min_size=5, max_size=5), st.sampled_from(["open", "refuted", "noted", "followup"]))
def test_nothing_in_a_finding_or_a_reason_comes_alive_in_a_comment(gate, words, status):
    entries = [entry(status, "blocking", *words[:4])]
    assert_inert(compose.round_comment(gate, "Review", words[4], entries))
    assert_inert(compose.approved_comment(gate, "a" * 40, entries, words[3:]))
    assert_inert(compose.escalated_comment(gate, words[4], entries))
    assert_inert(compose.declined_comment(gate, words[:2], tracker=False, closing=True))
    assert_inert(compose.abandoned_comment(gate, words[0]))


def test_a_code_span_cut_by_a_small_body_budget_does_not_release_a_link():
    report = Report(status="completed", summary="`[click](http://e.test) and then a good deal more`")
    assert_inert(compose.pull_body(gate(max_body_chars=30), report, 7, closes=True), {7})


def test_a_pull_requests_body_leaves_out_empty_sections_only_when_terse():
    report = Report(status="completed", summary="Dates parse.", changes=["Use `fromisoformat`.", " "])
    expected = "Dates parse.\n\n### Changes\n\n- Use `fromisoformat`.\n\nCloses #7"
    assert compose.pull_body(gate(), report, 7, closes=True) == expected
    assert "### Testing\n\nNone." in compose.pull_body(gate(terse=False), report, 7, closes=True)


def test_closing_changes_only_the_services_own_link_line():
    body = "See Refs #7 here\r\nRefs #70\r\nRefs #7\r\n\r\nA person's note"
    assert compose.with_link(body, 7, closes=True) == body.replace("Refs #7\r", "Closes #7\r")


def test_a_marker_counts_only_at_the_very_end():
    body = compose.marked("Said.", MARKER)
    assert compose.marker_in(body) == compose.marker_in(body.replace("\n", "\r\n") + "\r\n") == MARKER
    assert compose.marker_in(f"{body}\nI disagree.") == compose.marker_in(body.replace("\n<", "\n> <")) == ""


def test_an_approval_with_only_fixes_and_nits_says_nothing():
    assert compose.approved_comment(gate(), "a" * 40, [entry("fixed"), entry("noted", "nit")], []) == ""


def test_a_refutation_shows_its_place_as_code_and_its_argument():
    said = compose.approved_comment(gate(), "a" * 40, [entry("refuted", file="p/__init__.py", reasoning="Tested.")], [])
    assert said.endswith("### Refuted\n\n- **F1** Off by one (`p/__init__.py:3`)\n  - Answer: Tested.")


def test_a_decline_gives_each_reason_once_and_no_empty_one():
    said = compose.declined_comment(gate(), ["Done.", " Done. ", ""], tracker=True, closing=False)
    assert said.endswith("stays open.\n\n- Done.")
