import base64
import os
import shutil

import pytest

from forge import tokens
from forge.errors import Outage
from forge.git.mirror import Mirror
from forge.source import Source
from forge.tokens import find_token
from tests.forge.conftest import forge_of

GITHUB = Source("github", "https://git.example.invalid/a/b.git")


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def gh(tmp_path, monkeypatch):
    """Where a `gh` goes. Nothing else is on PATH, and no token is in the environment."""
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    tokens._ask_gh.cache_clear()
    return tmp_path / "gh"


def test_a_named_variable_beats_the_usual_ones_which_beat_gh(gh, monkeypatch):
    script(gh, 'echo "$1-$2$3-$4"')
    assert find_token(GITHUB) == "auth-token--hostname-git.example.invalid"
    for name in ("GH_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, f" from-{name}\r\n")
        assert find_token(GITHUB) == f"from-{name}"
    monkeypatch.setenv("MINE", "mine")
    assert find_token(GITHUB, "MINE") == "mine"


def test_no_other_token_stands_in_for_a_missing_one(gh, monkeypatch):
    script(gh, "echo from-gh")
    monkeypatch.setenv("GITHUB_TOKEN", "usual")

    with pytest.raises(Outage, match="set MINE"):
        find_token(GITHUB, "MINE")
    with pytest.raises(Outage, match="set GITEA_TOKEN"):
        find_token(Source("gitea", GITHUB.url))


@pytest.mark.parametrize("text", [None, "echo not logged in >&2; exit 1", "true", "echo A new release is out", "hang"])
def test_a_gh_that_gives_no_token_says_how_to_get_one(gh, monkeypatch, text):
    if text == "hang":
        monkeypatch.setattr(tokens, "GH_SECONDS", 0.1)
        text = "exec /bin/sleep 30"
    if text:
        script(gh, text)

    with pytest.raises(Outage, match="gh auth login") as caught:
        find_token(GITHUB)
    assert caught.value.kind == "login"


@pytest.mark.parametrize("value", ["Bearer s3cret", "s3cret\nX-Other: 1", "s3cret\u200b"])
def test_a_mangled_token_is_refused_without_being_shown(monkeypatch, value):
    monkeypatch.setenv("MINE", value)

    with pytest.raises(Outage, match="MINE does not hold a token") as caught:
        find_token(GITHUB, "MINE")
    assert "s3cret" not in str(caught.value)


def test_a_run_leaves_the_token_in_no_argv_file_or_output(hosted, service, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    log = tmp_path / "argv.log"
    script(tools / "git", f'echo "$@" >> {log} 2>/dev/null\nexec {shutil.which("git")} "$@"')
    service.env |= {"PATH": f"{tools}{os.pathsep}{service.env['PATH']}", "GIT_TRACE_CURL": "1"}
    service.env |= {"GIT_TRACE2": str(tmp_path / "trace.log"), "GIT_TRACE2_CONFIG_PARAMS": "http.*"}
    service.add(hosted, "[loop]\nkeep_worktrees = true\n")
    hosted.issue("A")

    done = service.cli("run", service.NAME)

    assert " push " in log.read_text()
    files = [*tmp_path.glob("*.log"), *(path for path in service.home.rglob("*") if path.is_file())]
    kept = b"".join([done.stdout.encode(), done.stderr.encode(), *(file.read_bytes() for file in files)])
    assert hosted.token.encode() not in kept
    assert base64.b64encode(f"x-access-token:{hosted.token}".encode()) not in kept


def test_git_with_a_wrong_token_asks_nobody_and_shows_nothing(github, tmp_path, monkeypatch, operator_home):
    script(helper := tmp_path / "helper", f"touch {tmp_path}/asked")
    monkeypatch.setenv("GIT_ASKPASS", str(helper))
    (operator_home / ".gitconfig").write_text(f"[credential]\nhelper = {helper}\n")
    mirror = Mirror(tmp_path / "mirror.git", forge_of(github, "wrong-s3cret").remote)

    with pytest.raises(Outage) as caught:
        mirror.fetch("main")

    assert caught.value.kind == "login"
    assert "s3cret" not in f"{caught.value} {mirror.remote!r}"
    assert not (tmp_path / "asked").exists()
