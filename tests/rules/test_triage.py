from graphlib import CycleError, TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.rules.answers import Verdict
from tasks.rules.triage import MAX_WAVE_ISSUES, Decision, Opinion, in_order, into_waves, reconcile


def says(agent, yes, identity=None, **fields):
    return Opinion(agent, identity or agent, Verdict(issue=1, worth_doing=yes, reason=f"{agent}'s reason", **fields))


def plan(complexity="m", *needs):
    return Decision("scheduled", "", complexity=complexity, depends_on=needs)


@given(st.lists(st.integers(0, 150), max_size=60), st.integers(1, 100))
def test_waves_hold_every_issue_whole_in_order_and_within_budget_unless_alone(sizes, budget):
    waves = into_waves(dict(enumerate(sizes)), budget)
    assert [number for wave in waves for number in wave] == list(range(len(sizes)))
    assert all(len(wave) == 1 or 0 <= sum(sizes[number] for number in wave) <= budget for wave in waves)


def test_a_wave_is_filled_up_to_its_budget_and_its_count():
    assert into_waves({1: 5, 2: 5, 3: 1, 4: 99, 5: 1}, 10) == [[1, 2], [3], [4], [5]]
    assert list(map(len, into_waves(dict.fromkeys(range(MAX_WAVE_ISSUES + 1), 1), 999))) == [MAX_WAVE_ISSUES, 1]


def test_two_yeses_schedule_with_the_graver_estimates_and_every_dependency_but_itself():
    first = says("a", True, complexity="l", risk="low", depends_on=[3, 1], paths=["x"])
    second = says("b", True, complexity="s", risk="high", depends_on=[2], paths=["y"])
    assert reconcile(first, second) == Decision("scheduled", "a's reason", False, "l", "high", (2, 3), ("x", "y"))


def test_two_noes_decline_and_either_can_flag_a_tracker():
    decision = reconcile(says("a", False), says("b", False, tracker=True))
    assert (decision.outcome, decision.tracker) == ("declined", True)
    assert decision.reason == "a says no: a's reason b says no: b's reason"


def test_a_split_a_missing_verdict_or_one_mind_saying_no_twice_is_contested():
    assert reconcile(says("a", True), says("b", False)).outcome == "contested"
    assert reconcile(says("a", False), Opinion("b", "", None)).outcome == "contested"
    assert reconcile(says("a", False), says("b-fallback", False, identity="a")).outcome == "contested"


def test_the_cheapest_goes_first_behind_what_it_needs():
    assert list(in_order({1: plan("l"), 2: plan("m"), 3: plan("s", 1), 4: plan("s")}, {})) == [1, 3, 4, 2]


def test_a_cycle_through_an_issue_planned_earlier_is_cut():
    assert in_order({1: plan("m", 9, 8)}, {9: [1]}) == {1: [8]}


def test_a_long_chain_needs_no_recursion():
    assert in_order({0: plan("s", 1)}, {number: [number + 1] for number in range(1, 5000)}) == {0: [1]}


@given(st.dictionaries(st.integers(1, 7), st.tuples(st.sampled_from("sml"), st.sets(st.integers(1, 8), max_size=3))))
def test_any_plan_is_ordered_with_dependencies_ahead_and_only_cycles_cut(drawn):
    ordered = in_order({number: plan(size, *needs) for number, (size, needs) in drawn.items()}, {})
    places = {number: place for place, number in enumerate(ordered)}
    assert places.keys() == drawn.keys()
    for number, kept in ordered.items():
        assert all(places.get(need, -1) < places[number] for need in kept)
        for cut in drawn[number][1] - set(kept):
            with pytest.raises(CycleError):
                TopologicalSorter(ordered | {number: [*kept, cut]}).prepare()
