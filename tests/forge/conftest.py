import pytest

from forge.connect import connect
from forge.git.mirror import Mirror
from forge.git.remote import Remote
from forge.source import Source
from tasks.models import Repository
from tasks.models.local import StoredRecords
from tests.support.host import Host, git


class Folder(Host):
    """A person's own checkout."""

    kind = "local"

    def __init__(self, scratch, name="project"):
        super().__init__(scratch)
        self.folder = scratch / name
        self.url, self.git_dir = str(self.folder), self.folder / ".git"
        git(scratch, "init", "-q", "-b", "main", self.folder)
        self.git("config", "receive.denyCurrentBranch", "updateInstead")
        self.push("main", {"README.md": "A project.\n"})


def forge_of(host, token=None):
    return connect(Source(host.kind, host.url), token or host.token, None)


@pytest.fixture(autouse=True)
def operator_home(tmp_path, monkeypatch):
    """Keeps the git settings of whoever runs the tests out of them."""
    (home := tmp_path / "operator").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return home


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def local_forge(db, folder):
    row = Repository.objects.create(name="project", forge="local", url=folder.url)
    return connect(Source("local", folder.url), "", StoredRecords(row.pk))


@pytest.fixture(params=["folder", "gitea", "github"])
def origin(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def mirror_of(tmp_path):
    def make(host, name="mirror"):
        remote = Remote.for_folder(host.url) if host.kind == "local" else forge_of(host).remote
        return Mirror(tmp_path / f"{name}.git", remote)

    return make
