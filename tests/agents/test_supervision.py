"""A process's time, output and descendants."""

import json
import selectors
import threading
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.agents import process
from tasks.agents.confinement import Confinement
from tasks.rules.errors import Failure
from tasks.rules.secrets import Secrets
from tests.support.agents import edits
from tests.support.programs import need, until

SECRET = "dummy-secret-é-0123456789"
# A child in its own session that ignores SIGTERM, and an orphan. Each notes its id.
FAMILY = """
setsid sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 300' >/dev/null 2>&1 &
(sh -c 'echo $$ >> pids; exec sleep 300' >/dev/null 2>&1 &)
until [ "$(cat pids 2>/dev/null | wc -l)" = 2 ]; do sleep 0.02; done
"""


def alive(pids):
    def running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(running, pids))


def table(script, *arguments):
    return f"[agents.own]\ncommand = {json.dumps(['sh', '-c', script, *arguments])}"


def test_silence_ends_it_and_its_last_words_are_kept(bench):
    ran = bench.run("printf 'Continue? '; sleep 300", idle=1.5)

    assert (ran.cut_short, ran.output) == ("was silent for 1.5 s", "Continue? ")


def test_talking_does_not_outlast_the_total_limit(bench):
    assert bench.run("while :; do echo; sleep 0.05; done", idle=2, total=2.5).cut_short == "ran past its limit of 2.5 s"


@pytest.mark.parametrize("mode", ["auto", "none"])
@pytest.mark.parametrize("ending", ["exit", "timeout", "stop"])
def test_everything_it_started_ends_with_it(bench, ending, mode):
    need("setsid")
    if ending == "stop":
        threading.Thread(target=lambda: until((bench.tree / "ready").exists) and bench.stop.set()).start()
        with pytest.raises(process.Stopped):
            bench.run(f"{FAMILY} touch ready; sleep 300", mode=mode)
    else:
        ran = bench.run(FAMILY + "sleep 300" * (ending == "timeout"), mode=mode, idle=2)
        assert bool(ran.cut_short) == (ending == "timeout")

    pids = (bench.tree / "pids").read_text().split()
    assert len(pids) == 2
    assert alive(pids) == []


def test_killing_the_worker_leaves_no_agent(local, service, agents, confinable):
    need("setsid")
    service.add(local)
    local.issue("Change it")
    agents.on("implement", edits(f"{FAMILY} cat pids", meanwhile=agents.hold))
    worker = service.start("run", service.NAME)
    call = until(lambda: next((call for call in agents.seen("implement") if call.pid), None))
    pids = [str(call.pid), *call.shown.split()]
    assert len(alive(pids)) == 3

    worker.kill()

    until(lambda: not alive(pids), 20)


def test_a_secret_printed_in_two_writes_is_redacted(bench):
    ran = bench.run(f"printf 'a {SECRET[:9]}'; sleep 0.3; printf '{SECRET[9:]} b'", secrets=[SECRET])

    assert ran.output == "a [redacted] b"


@given(st.lists(st.sampled_from([SECRET, "\n", " ", "x" * 40]), max_size=12), st.integers(1, 50))
def test_no_way_of_cutting_the_output_lets_a_secret_through(parts, size):
    said, data = [], "".join(parts).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "MAX_LINE_BYTES", 64)
        lines = process._Lines("stdout", Secrets([SECRET]), lambda _, line: said.append(line))
        for chunk in [*(data[at : at + size] for at in range(0, len(data), size)), b""]:
            lines.feed(chunk)

    assert "".join(said) == "".join(parts).replace(SECRET, "[redacted]")


def test_a_huge_prompt_and_huge_output_do_not_block_each_other(bench):
    prompt = ("x" * 999 + "\n") * 20_000

    result = bench.ask(table("cat; echo '{\"last\": true}'"), prompt)

    assert result.reply.endswith('{"last": true}\n')
    assert bench.transcript.stat().st_size == len(prompt) + 15
    assert not bench.ask(table("true"), prompt).error


@pytest.mark.parametrize(("command", "limit"), [("yes", "1,000 lines"), ("cat /dev/zero", "20 MB")])
def test_endless_output_is_cut_off(bench, monkeypatch, command, limit):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 20 * 2**20)
    monkeypatch.setattr(process, "MAX_OUTPUT_LINES", 1000)

    assert bench.ask(table(command)).error == f"printed more than {limit}"


def test_a_prompt_as_an_argument_stays_text_and_has_a_limit(bench):
    echo = table('printf %s "$0"', "{prompt}")

    assert bench.ask(echo, "$(id) {cwd} a\0b").reply == "$(id) {cwd} ab"
    with pytest.raises(Failure, match="standard input"):
        bench.ask(echo, "x" * 200_000)


def test_a_program_that_cannot_start_is_named(bench):
    assert bench.run(["no-such-program"]).output == "Cannot start no-such-program: No such file or directory\n"


def test_last_words_are_read_even_if_the_worker_was_descheduled(monkeypatch, tmp_path):
    select, lines = selectors.DefaultSelector.select, []

    def descheduled_when_idle(selector, timeout):
        if not (ready := select(selector, timeout)):
            (tmp_path / "go").touch()
            time.sleep(1)
        return ready

    monkeypatch.setattr(selectors.DefaultSelector, "select", descheduled_when_idle)
    argv = ["/bin/sh", "-c", "until [ -e go ]; do /bin/sleep 0.02; done; echo answer"]
    around = {"cwd": tmp_path, "env": {}, "stdin": "", "confined": Confinement(), "secrets": Secrets()}

    process.supervise(
        argv, limits=process.Limits(60), stop=threading.Event(), emit=lambda _, x: lines.append(x), **around
    )

    assert lines == ["answer\n"]
