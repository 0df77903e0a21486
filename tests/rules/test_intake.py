from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.rules.intake import Candidate, Earlier, admit
from tasks.rules.states import LIVE, State

FRESH = Candidate(number=1, named=False, open=True, trusted=True, assignees=(), open_pulls=(), earlier=None)
KINDS = st.sampled_from(["run", "triage"])
candidates = st.builds(
    Candidate,
    assignees=st.sampled_from([(), ("ann",)]),
    open_pulls=st.sampled_from([(), (5,), (6,)]),
    earlier=st.none() | st.builds(Earlier, st.sampled_from(State), KINDS, pull_request=st.sampled_from([None, 5])),
)


def ended(state, kind="run", same_text=True, pull_request=None, has_begun=False):
    return Earlier(state, kind, same_text, pull_request, has_begun)


def action(again=False, **facts):
    return admit(replace(FRESH, **facts), "run", again=again).action


@pytest.mark.parametrize(
    ("facts", "said"),
    [({"trusted": False}, "spar label"), ({"assignees": ("ann",)}, "assigned to ann"), ({"open_pulls": (5,)}, "#5")],
)
def test_an_ineligible_issue_is_skipped_with_its_reason(facts, said):
    admission = admit(replace(FRESH, **facts), "run", again=False)
    assert admission.action == "skip"
    assert said in admission.reason


def test_naming_overrides_an_assignee_but_not_a_closed_issue():
    assert action(named=True, assignees=("ann",)) == "start"
    assert action(named=True, open=False) == "refuse"


@pytest.mark.parametrize("state", [State.DECLINED, State.CONTESTED, State.ABANDONED, State.FAILED, State.CANCELLED])
def test_an_ended_issue_costs_nothing_until_it_changes_or_a_person_asks_again(state):
    assert action(earlier=ended(state)) == "report"
    assert action(earlier=ended(state, same_text=False)) == action(earlier=ended(state), again=True) == "start"


def test_a_skip_or_a_triage_only_verdict_does_not_stand_in_for_the_work():
    assert action(earlier=ended(State.SKIPPED)) == action(earlier=ended(State.PLANNED, "triage")) == "start"


def test_asking_again_takes_up_an_open_pull_request_or_unpublished_commits():
    assert action(earlier=ended(State.ESCALATED, pull_request=5), open_pulls=(5,), again=True) == "reopen"
    assert action(earlier=ended(State.FAILED, has_begun=True), again=True) == "reopen"
    assert action(earlier=ended(State.CANCELLED, pull_request=5, has_begun=True), again=True) == "start"


@given(candidates, KINDS, st.booleans())
def test_no_request_doubles_work_or_starts_from_closed_or_untrusted_text(candidate, kind, again):
    decided = admit(candidate, kind, again=again).action
    assert (decided == "adopt") == bool(candidate.earlier and candidate.earlier.state in LIVE)
    assert decided not in ("start", "reopen") or (candidate.open and candidate.trusted)
    assert decided != "start" or not candidate.open_pulls
    assert decided != "reopen" or (again and kind == "run")
