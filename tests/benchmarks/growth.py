"""A worker's memory, and what ten times the work does to it and to the time."""

import re
import time
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from tests.benchmarks.rig import api_up, rig, unlimited, wait_for_approvals
from tests.support.agents import edits
from tests.support.double import attempt
from tests.support.github import GitHubHost
from tests.support.host import git
from tests.support.programs import until

MB = 2**20
MOST_WORKER_MB = 300
FLAT = 1.25  # memory at ten times the work, over that at the smaller size


def _own_memory(pid):
    """The worker's and its wardens' proportional share, in MB."""
    worker = psutil.Process(pid)
    wardens = [child for child in worker.children(recursive=True) if child.cmdline()[-1].endswith("warden.py")]
    return worker.memory_full_info().pss / MB, sum(warden.memory_full_info().pss for warden in wardens) / MB


def memory(slots=64):
    with rig("github", slots) as (_, service, agents):
        agents.on("implement", edits("echo made > change-$SPAR_NUMBERS.txt", agents.hold))
        worker = service.start("worker", "--slots", slots)
        until(lambda: "ready" in worker.log.read_text())
        idle, _ = _own_memory(worker.pid)
        run = service.start("run", service.NAME, "--limit", slots)
        until(lambda: sum(bool(call.pid) for call in agents.seen("implement")) == slots, 110)
        run.terminate()  # or it would share in the cost of Python's pages
        run.wait()
        own, wardens = _own_memory(worker.pid)
    figure = f"{own + wardens:.0f} MB (target {MOST_WORKER_MB}), {wardens:.0f} MB of it in the wardens"
    yield f"a worker with {slots} busy slots: {figure}; idle, {idle:.0f} MB", own + wardens <= MOST_WORKER_MB


def _peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


class Worked(NamedTuple):
    seconds: float  # from asking the service until all is approved
    python: float  # the worker's own processor time in those
    peak_mb: float
    push_ms: float  # of bare git, afterwards


def _pack_like_a_forge(host):
    pushes = count(1)
    host.on_push = lambda *_: next(pushes) % 32 or attempt(host.git_dir, "pack-refs", "--all")


def _bare_push_ms(host, service):
    """It sends no object. What it costs is the list of all branches, with which git's protocol begins every push."""
    url, tip, times = host.url.replace("://", f"://bot:{host.token}@"), host.repo.tip("main"), []
    for number in range(15):
        began = time.monotonic()
        git(service.home / "mirrors/1.git", "push", "-q", url, f"{tip}:refs/heads/bare-{number}")
        times.append(time.monotonic() - began)
    return 1000 * median(times)


def _worked(issues=4, repositories=1, files=0, transcript_mb=0):
    with rig("github", issues, files=files) as (host, service, agents):
        talk = f"yes '{'A line of thought. ' * 10}' | head -c {transcript_mb * MB} > /proc/$PPID/fd/2; "
        agents.on("implement", edits(f"{talk * bool(transcript_mb)}echo made > change-$SPAR_NUMBERS.txt"))
        names = [service.NAME]
        for index in range(1, repositories):
            (scratch := service.root / f"more-{index}").mkdir()
            other, service.NAME = GitHubHost(host.server, scratch), scratch.name
            for number in range(issues):
                other.issue(f"Change {number}")
            service.add(other, unlimited())
            names.append(service.NAME)
        _pack_like_a_forge(host)
        with api_up(service, "--slots", 8) as (up, start_run):
            worker = up.part("worker")
            began, spent = time.monotonic(), sum(worker.cpu_times()[:2])
            for name in names:
                start_run(name, limit=issues)
            wait_for_approvals(service, issues * repositories)
            took = time.monotonic() - began, sum(worker.cpu_times()[:2]) - spent, _peak_mb(worker.pid)
        return Worked(*took, _bare_push_ms(host, service))


def growth():
    for what, size in (("issues", 40), ("repositories", 5), ("files", 1000), ("transcript_mb", 5)):
        # A short run varies more, so the smaller size is the median of three.
        small = Worked(*map(median, zip(*(_worked(**{what: size}) for _ in range(3)), strict=True)))
        large = _worked(**{what: 10 * size})
        figure = (
            f"{what} from {size} to {10 * size}: {small.seconds:.1f} s to {large.seconds:.1f} s "
            f"({large.seconds / small.seconds:.1f} times), and the worker's peak from {small.peak_mb:.0f} to "
            f"{large.peak_mb:.0f} MB\n    the worker's Python takes {large.python / small.python:.1f} times as long; "
            f"a push by bare git goes from {small.push_ms:.0f} to {large.push_ms:.0f} ms"
        )
        yield figure, large.seconds <= 10 * small.seconds and large.peak_mb <= FLAT * small.peak_mb
