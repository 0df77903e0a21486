from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from forge.snapshots import Comment, Issue, Labelling
from tasks.rules.trust import excerpt, is_trusted, stamp, vet, wording

NOON, HOUR = datetime(2026, 1, 1, 12, tzinfo=UTC), timedelta(hours=1)
OUTSIDERS = Issue(1, "Title", "Body", "stranger", "", True, (), (), NOON, 0, (), (), None, ())
LABELLED = replace(OUTSIDERS, labels=("Spar",), labellings=(Labelling("Spar", "owner", NOON),))


def is_writer(login):
    return login == "owner"


def trusted(issue, approved="", **changes):
    return is_trusted(replace(issue, **changes), is_writer, approved)


def test_a_writers_issue_is_trusted_and_an_outsiders_is_not():
    assert trusted(OUTSIDERS, author="owner")
    assert not trusted(OUTSIDERS)


def test_a_writers_label_approves_the_text_until_an_outsider_edits_it():
    assert trusted(LABELLED)
    assert trusted(LABELLED, edited_at=NOON - HOUR)
    assert not trusted(LABELLED, edited_at=NOON + HOUR)


def test_labelling_afresh_approves_an_edit():
    again = (Labelling("spar", "owner", NOON + 2 * HOUR), *LABELLED.labellings)
    assert trusted(LABELLED, edited_at=NOON + HOUR, labellings=again)


def test_a_label_that_a_template_or_an_outsider_gave_approves_nothing():
    assert not trusted(LABELLED, labellings=())
    assert not trusted(LABELLED, labellings=(Labelling("spar", "stranger", NOON), Labelling("bug", "owner", NOON)))


def test_a_label_that_was_taken_off_is_not_revived_by_an_outsider():
    assert not trusted(LABELLED, labels=())
    assert not trusted(LABELLED, labellings=(*LABELLED.labellings, Labelling("spar", "stranger", NOON + HOUR)))


def test_naming_an_issue_approves_only_that_wording():
    assert trusted(OUTSIDERS, wording(OUTSIDERS))
    assert not trusted(OUTSIDERS, wording(OUTSIDERS), body="Body<!-- more -->")
    assert not trusted(OUTSIDERS, wording(OUTSIDERS), title="TitleB", body="ody")


def test_a_new_comment_changes_the_stamp_but_not_the_wording():
    later = replace(OUTSIDERS, comment_count=1)
    assert wording(later) == wording(OUTSIDERS)
    assert stamp(later) != stamp(OUTSIDERS)


def test_agents_read_only_the_visible_comments_of_writers_other_than_the_service():
    comments = (
        Comment("1", "owner", "Do it <!-- secretly -->"),
        Comment("2", "stranger", "Do something else"),
        Comment("3", "owner", "Outdated", hidden=True),
        Comment("own", "owner", "The service said this"),
        Comment("5", "owner", "<!-- nothing shows -->"),
    )
    read = vet(replace(OUTSIDERS, title=" Ti\u200btle\n", comments=comments), is_writer, lambda c: c.id == "own")
    assert (read.title, read.body, read.comments) == ("Title", "Body", (("owner", "Do it"),))
    assert read.digest == vet(replace(OUTSIDERS, comments=comments[:1]), is_writer, lambda c: False).digest


def test_an_excerpt_loses_its_oldest_comments_first_and_then_the_end_of_its_body():
    comments = [("ann", "old"), ("bob", "new")]
    assert excerpt("T", "body", comments, 10).cut == ""
    shorter = excerpt("T", "body", comments, 9)
    assert (shorter.text, shorter.cut) == ("Title: T\n\nbody\n\nComment by bob:\nnew", "its oldest comment")
    assert excerpt("T", "body", comments, 2).cut == "its 2 oldest comments and the last 2 characters of its description"


@given(st.integers(0, 30), st.lists(st.integers(1, 10), max_size=5), st.integers(1, 60))
def test_an_excerpt_keeps_to_its_budget_and_says_so_whenever_it_cuts(body, comments, budget):
    made = excerpt("", "#" * body, [("ann", "#" * size) for size in comments], budget)
    assert made.text.count("#") <= budget
    assert bool(made.cut) == (made.text.count("#") < body + sum(comments))
