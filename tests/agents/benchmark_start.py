"""What starting a process costs. Run it by name: `pytest -s tests/agents/benchmark_start.py`."""

import statistics
import time

import pytest


@pytest.mark.parametrize("mode", ["auto", "none"])
def test_starting_a_process(bench, mode):
    seconds = []
    for _ in range(40):
        started = time.perf_counter()
        assert bench.run(["true"], mode=mode).status == 0
        seconds.append(time.perf_counter() - started)
    print(f"\nsandbox.mode {mode}: median {statistics.median(seconds) * 1000:.0f} ms")
