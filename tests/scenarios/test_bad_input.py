"""Bad input gets one line with the cause and the fix, before any agent is paid."""

import pytest

from tests.support.agents import edits
from tests.support.gitea import GiteaHost
from tests.support.programs import free_port, until


def swapped(args, old, new):
    return [new if arg == old else arg for arg in args]


def test_a_wrong_url_or_token_adds_nothing(hosted, service):
    args = service.add_args(hosted)

    assert "Check the URL" in service.refusal(*swapped(args, hosted.url, hosted.url.replace(".git", "x.git")))
    assert "No answer from" in service.refusal(*swapped(args, hosted.url, f"http://127.0.0.1:{free_port()}/a/b.git"))
    assert "set OTHER_TOKEN" in service.refusal(*swapped(args, "FORGE_TOKEN", "OTHER_TOKEN"))
    service.env["FORGE_TOKEN"] = "0" * 40
    assert "does not accept the token" in service.refusal(*args)
    assert service.cli("repo", "list").stdout == ""


def test_a_token_given_in_place_of_its_variable_is_not_echoed(gitea, service):
    line = service.refusal(*swapped(service.add_args(gitea), "FORGE_TOKEN", gitea.token))

    assert "not the token itself" in line
    assert gitea.token not in line


def test_a_token_that_cannot_push_is_refused(gitea, service):
    args = service.add_args(gitea)
    service.env["FORGE_TOKEN"] = gitea.server.tokens["stranger"]

    assert "stranger may not push" in service.refusal(*args)


def test_an_empty_repository_is_refused(gitea_server, service, tmp_path):
    assert "is empty" in service.refusal(*service.add_args(GiteaHost(gitea_server, tmp_path, empty=True)))


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[loop]\nmax_round = 2", "Did you mean max_rounds?"),
        ('[loop]\nbase_branch = "trunk"', "has no branch trunk"),
        ('[sandbox]\nenv = ["GITHUB_TOKEN"]', "never passed on"),
    ],
)
def test_a_faulty_configuration_is_refused(local, service, toml, said):
    assert said in service.refusal(*service.add_args(local, toml))


def test_a_missing_cli_says_how_to_get_it(local, service):
    service.env["SPAR_CLAUDE_BIN"] = str(service.root / "nowhere")

    assert "npm install" in service.refusal(*service.add_args(local, pair=""))


def test_a_refused_configuration_leaves_the_stored_one(local, service):
    service.add(local, "[loop]\nmax_rounds = 2\n")

    assert "not valid TOML" in service.refusal("repo", "config", service.NAME, service.config_file("[loop"))
    assert service.cli("repo", "config", service.NAME).stdout.endswith("max_rounds = 2\n")


def test_a_closed_or_unknown_number_stops_the_whole_request(hosted, service, agents):
    good, closed = hosted.issue("Open"), hosted.issue("Closed")
    hosted.close(closed)
    hosted.push("work", {"a.txt": "x"})
    pull = hosted.open_pull("work", "A change.")
    service.add(hosted)

    assert f"#{closed} is closed" in service.refusal("run", service.NAME, good, closed)
    assert "no issue or pull request 99" in service.refusal("run", service.NAME, good, 99)
    assert "pull request's number will not do" in service.refusal("triage", service.NAME, f"!{pull}")
    assert (agents.calls, service.sql("SELECT * FROM tasks_run")) == ([], [])


def test_a_check_that_is_not_installed_is_found_before_triage(local, service, agents):
    service.add(local, '[loop]\ncheck = "no-such-runner --all"')
    local.issue("Add a greeting")

    assert "no-such-runner, which is not on PATH" in service.refusal("run", service.NAME)
    assert agents.calls == []


def test_mistaken_names_say_what_there_is(local, service):
    service.add(local)

    assert "There are: project." in service.refusal("run", "projcet")
    assert "no run 7" in service.refusal("cancel", 7)
    assert "already here as project" in service.refusal(*swapped(service.add_args(local), service.NAME, "other"))
    assert "not a valid number" in service.refusal("run", service.NAME, "twelve")
    assert "no open issue" in service.cli("run", "PROJECT").stdout


def test_removing_a_repository_asks_before_losing_anything(local, service):
    service.add(local)
    number = local.issue("Add a greeting")
    service.run()

    assert "its issues" in service.cli("repo", "remove", service.NAME, status=1).stderr
    service.cli("repo", "remove", service.NAME, "--yes")

    assert service.cli("repo", "list").stdout == ""
    assert [*service.home.glob("calls/*"), *service.home.glob("mirrors/*.git")] == []
    assert f"issue-{number}" in local.branches()


def test_a_removal_waits_for_live_work_and_one_that_is_cut_short_can_be_repeated(local, service, agents):
    service.add(local, "[loop]\nkeep_worktrees = true\n")
    local.issue("Add a greeting"), local.issue("Add a farewell")
    agents.on("implement", edits("echo made > change-$SPAR_NUMBERS.txt", agents.hold))
    run = service.start("run", service.NAME)
    until(lambda: agents.seen("implement"))
    assert "has live work" in service.refusal("repo", "remove", service.NAME, "--yes")
    agents.released.set()
    assert run.wait(60) == 0
    cut_short = """
import os
from spar_web.cli import main
from tasks.operations import removal
remove_folder = removal.remove_folder
removal.BATCH, removal.remove_folder = 1, lambda path: os._exit(9) if path.name == "item-2" else remove_folder(path)
main(["repo", "remove", "project", "--yes"])
"""

    service.cli("shell", "-v", 0, "-c", cut_short, status=9)
    assert len(service.sql("SELECT 1 FROM tasks_item")) == 1
    for command in (["run"], ["repo", "resume"]):
        assert "is partly removed" in service.refusal(*command, service.NAME)

    service.cli("repo", "remove", service.NAME, "--yes")
    assert service.cli("repo", "list").stdout == ""
    assert [*service.home.glob("calls/*"), *service.home.glob("worktrees/*")] == []


def test_a_signing_key_that_does_not_work_is_found_before_triage(local, service, agents):
    service.add(local, '[git]\nsign = true\nsigning_key = "/no/such/key"')
    (service.user_home / ".gitconfig").write_text("[gpg]\nformat = ssh\n")
    local.issue("Add a greeting")

    assert "Commits cannot be signed" in service.refusal("run", service.NAME)
    assert agents.calls == []
