"""Times the pages over HTTP on a crowded home: `python -m tests.web.timing`."""

import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager

import psutil

from spar_web.bootstrap import prepare
from spar_web.environment import VARIABLES
from tests.support.programs import free_port, listening, until
from tests.support.up import visitor

RUNS, LARGE_RUN, REQUESTS = 1000, 500, 100
STATES = ["approved"] * 5 + ["declined", "failed", "contested", "waiting", "working"]


@contextmanager
def crowded_pages(home):
    """The web server's process, a sign-in link, and the id of the large run."""
    for name in VARIABLES:
        os.environ.pop(name, None)
    os.environ["SPAR_HOME"] = home
    prepare()
    from spar_web.service.links import sign_in_link
    from tests.support.service import MANAGE
    from tests.web.rows import run_of

    for number in range(RUNS - 1):
        run_of(STATES[number % 4 : 3 + number % 8])
    large, port = run_of(STATES * (LARGE_RUN // len(STATES))), free_port()
    with subprocess.Popen([*MANAGE, "web", "--port", str(port)], stderr=subprocess.DEVNULL) as web:
        try:
            until(lambda: listening(port))
            time.sleep(1)
            yield psutil.Process(web.pid), sign_in_link(), large.pk
        finally:
            web.terminate()


def main():
    with tempfile.TemporaryDirectory() as home, crowded_pages(home) as (web, link, large):
        person = visitor()
        origin = person.get(link).url.removesuffix("/runs")
        print(f"{RUNS:,} runs, the last of {LARGE_RUN} issues. Load average {os.getloadavg()[0]:.1f}.")
        for path in ("/runs", "/runs?page=30", f"/runs/{large}", f"/runs/{large}?page=25", "/healthz"):
            times, busy = [], sum(web.cpu_times()[:2])
            for _ in range(REQUESTS):
                started = time.perf_counter()
                reply = person.get(origin + path, allow_redirects=False)
                times.append(1000 * (time.perf_counter() - started))
                assert reply.status_code == (503 if path == "/healthz" else 200)
            processor = 1000 * (sum(web.cpu_times()[:2]) - busy) / REQUESTS
            median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            print(f"{path:22} median {median:5.1f} ms, p95 {p95:5.1f} ms, processor {processor:5.1f} ms")


if __name__ == "__main__":
    main()
