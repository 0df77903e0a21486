import shutil

import pytest
from hypothesis import settings

from tests.support.agents import ScriptedAgents
from tests.support.gitea import GiteaHost, run_gitea
from tests.support.github import GitHubHost, run_github
from tests.support.local import LocalHost
from tests.support.service import Service

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("migrated"))
    service.cli("repo", "list")
    return service.home


@pytest.fixture
def agents():
    with ScriptedAgents() as scripted:
        yield scripted


@pytest.fixture
def service(tmp_path, migrated_home, agents):
    with Service(tmp_path, agents) as made:
        shutil.copytree(migrated_home, made.home)
        yield made


@pytest.fixture(scope="session")
def gitea_server():
    with run_gitea() as server:
        yield server


@pytest.fixture
def gitea(gitea_server, tmp_path):
    return GiteaHost(gitea_server, tmp_path)


@pytest.fixture
def github_server():
    """Fails the test if anything that passed through it broke GitHub's schemas."""
    with run_github() as server:
        yield server


@pytest.fixture
def github(github_server, tmp_path):
    return GitHubHost(github_server, tmp_path)


@pytest.fixture
def local(service, tmp_path):
    return LocalHost(service, tmp_path)


@pytest.fixture(params=["gitea", "github"])
def hosted(request):
    """Each forge that has a server."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["local", "gitea", "github"])
def host(request):
    """Each forge."""
    return request.getfixturevalue(request.param)
