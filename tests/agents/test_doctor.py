import json
import re

import pytest

from tasks.agents import denials
from tasks.operations.doctor_suggestions import suggest
from tests.agents.dummy_logins import store_login
from tests.support.host import write_files
from tests.support.model_server import KEY

pytestmark = pytest.mark.usefixtures("confinable")


def doctor(service, *args, status=0):
    return re.sub(" +", " ", service.cli("doctor", *args, status=status).stdout)


def test_a_new_machine_is_told_how_to_sign_in_and_then_who_pays(service, model_server):
    service.env |= model_server.env

    said = doctor(service, status=2)

    assert re.search(r"ok claude \d+\.\d+\.\d+ \(Claude Code\) at /", said)
    assert re.search(r"ok codex codex-cli \d+\.\d+\.\d+ at /", said)
    assert "problem codex codex is not signed in and is passed no key. Run `spar-web login codex`" in said
    assert said.endswith("2 problems to fix.\n")

    files = [store_login(service.home, cli) for cli in ("claude", "codex")]
    said = doctor(service)

    assert "ok claude Paid for by its login." in said
    assert "ANTHROPIC_API_KEY is set here, and withheld" in said
    assert KEY not in said

    for file in files:
        file.write_text("broken")
    assert doctor(service, status=2).count("It does not accept its stored login") == 2
    assert model_server.turns == []


def test_a_sound_repository_gets_notes_and_a_tried_suggestion(hosted, service, agents):
    hosted.push("main", {"Makefile": "test:\n\techo tested > result\n"})
    fallback = agents.table("south", under="north.fallback")
    service.add(hosted, f"{fallback}[loop]\nworktrees = true")
    before = hosted.branches()

    said = doctor(service)

    assert "ok confinement" in said
    assert "ok forge bot may read the issues" in said
    assert "no effect: loop.worktrees." in said
    assert "north-fallback is the same program and model as south" in said
    assert "This guess passed on the base" in said
    assert 'under [loop]: check = ["make", "test"]' in said
    assert (agents.calls, hosted.branches(), list(service.home.glob("doctor-*"))) == ([], before, [])

    service.env["FORGE_TOKEN"] = "a-wrong-dummy-token"
    assert "problem forge" in doctor(service, service.NAME, status=2)


def test_the_line_given_for_a_denied_path_allows_it(local, service):
    write_files(service.user_home, {"data/words": "words\n", "out/.keep": ""})
    commands = {"setup": f"cat {service.user_home}/data/words", "check": f"touch {service.user_home}/out/new"}
    toml = "[loop]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in commands.items()) + "[sandbox]\n"
    service.add(local, toml)

    for step, key, path in (("setup", "readable", "data/words"), ("check", "writable", "out")):
        said = doctor(service, service.NAME, status=2)
        line = re.search(r"under \[sandbox\]: (.*)", said)[1]
        assert f"problem {step}" in said
        assert line == f'{key} = ["{service.user_home / path}"]'
        service.configure(toml := f"{toml}{line}\n")

    assert "ok check `touch" in doctor(service, service.NAME)


def test_a_wrapper_that_hides_nothing_is_a_problem(local, service):
    service.add(local, '[sandbox]\nmode = ["env"]')

    assert "The wrapper env lets a process read" in doctor(service, status=2)
    assert "There are: project" in service.refusal("doctor", "projcet")


def test_a_guess_is_not_run_unconfined(local, service):
    local.push("main", {"Makefile": f"test:\n\ttouch {service.root}/ran\n"})
    service.add(local, '[sandbox]\nmode = "none"')

    assert "This guess was not run" in doctor(service)
    assert not (service.root / "ran").exists()


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("PermissionError: [Errno 13] Permission denied: '{user}/my notes'", 'readable = ["{user}/my notes"]'),
        (
            "EACCES: permission denied, mkdir '{user}/.tool/cache'",
            'create it and put under [sandbox]: writable = ["{user}/.tool"]',
        ),
        ("/bin/sh: 1: cannot create {user}/my: Permission denied", 'writable = ["{user}/my"]'),
        ("cat: {user}/.npmrc: Permission denied", "holds credentials"),
        ("cat: {home}/secret-key: Permission denied", "no setting opens it"),
        ("sh: {tree}/run.sh: Permission denied", None),
        ("cat: {user}/my: No such file or directory", None),
    ],
)
def test_a_denied_path_is_read_from_each_tools_wording(bench, output, advice):
    write_files(bench.user, dict.fromkeys(("my notes", "my", ".npmrc"), ""))
    cell = bench.cell()

    said = denials.explain(output.format(**vars(bench)), cell.policy([bench.tree]), cell.sandbox)

    assert [advice.format(**vars(bench)) in line for line in said] == [True] if advice else said == []


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({"README.md": ""}, "", ""),
        ({"Cargo.toml": ""}, "cargo fetch", "cargo test"),
        ({"go.mod": ""}, "go mod download", "go test ./..."),
        ({"package.json": '{"scripts": {"test": "jest"}}', "package-lock.json": ""}, "npm ci", "npm run test"),
        (
            {"package.json": "[", "yarn.lock": "", "Makefile": "check: all"},
            "yarn install --frozen-lockfile",
            "make check",
        ),
        (
            {"pyproject.toml": "pytest", "uv.lock": ""},
            "uv sync --frozen --all-extras",
            "uv run --no-sync python -m pytest",
        ),
        (
            {"pyproject.toml": '[project]\r\n[project.optional-dependencies]\r\ndev = ["pytest"]'},
            "sh -c python3 -m venv .venv && .venv/bin/pip install -e '.[dev]' pytest",
            ".venv/bin/python -m pytest",
        ),
    ],
)
def test_commands_are_guessed_from_the_files(files, setup, check):
    guess = suggest(files, lambda name: files.get(name, ""))

    assert (" ".join(guess.setup), " ".join(guess.check)) == (setup, check)
