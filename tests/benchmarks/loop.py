"""What the service itself costs. Each benchmark yields its figures, each with whether it meets its target."""

import threading
import time

from tests.benchmarks.rig import rig, timed_run
from tests.support.agents import edits, reviews


class Gauge:
    """Keeps agents running for a while, and notes how many were at once."""

    def __init__(self, seconds):
        self.seconds, self.running, self.peak = seconds, 0, 0
        self._lock = threading.Lock()

    def __call__(self, call):
        with self._lock:
            self.running += 1
            self.peak = max(self.peak, self.running)
        time.sleep(self.seconds)
        with self._lock:
            self.running -= 1


def concurrency(issues=96, slots=32, seconds=10):
    with rig("github", issues) as (_, service, agents):
        gauge = Gauge(seconds)
        agents.on("implement", edits("echo made > change-$SPAR_NUMBERS.txt", gauge))
        agents.on("review", reviews(meanwhile=gauge))
        timing = timed_run(service, "--slots", slots)
    ideal = 2 * issues * seconds / slots
    yield f"{issues} issues, {slots} slots, {seconds} s calls: {gauge.peak} calls at once", gauge.peak == slots
    yield f"{timing.wall:.1f} s, where the agents alone need {ideal:.0f} s ({timing.wall / ideal:.2f} times)", True


def service_time(issues=20):
    """One slot and agents that answer at once, so that nearly all of the time is the service's and the forge's."""
    for kind, files in (("local", 0), ("local", 2000), ("github", 0), ("gitea", 0)):
        with rig(kind, issues, files=files) as (host, service, _):
            before = host.server.count() if kind == "github" else 0
            timing = timed_run(service, "--slots", 1)
            requests = f", {(host.server.count() - before) / issues:.1f} API requests" if kind == "github" else ""
            repeat = timed_run(service)
        each = timing.wall / issues
        figures = (
            f"{each:.2f} s, {timing.cpu / issues:.2f} s of CPU{requests} an issue; again {repeat.wall:.1f} s in all"
        )
        yield f"{kind}{f', {files} files' if files else ''}: {figures}", each < 1
