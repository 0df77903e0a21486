"""A workspace's row, its lock, and the refs that keep its commits in the mirror."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from filelock import Timeout

from forge.git import editing, refs, upkeep
from forge.git.mirror import Mirror, tracking_ref
from forge.locks import SharedLock
from tasks import home
from tasks.models import Repository, Workspace
from tasks.pruning.refs import RESCUES
from tasks.rules import workspaces as rules
from tasks.rules.errors import UsageError

KEEPERS = "refs/spar/workspaces/"
PATIENCE = 60  # seconds to wait for the request in front


def still_open(repository: Repository) -> QuerySet[Workspace]:
    return repository.workspaces.filter(closed_at=None).order_by("-pk")


def find(repository: Repository, pk: int, *, closed_too: bool = False) -> Workspace:
    if not (workspace := repository.workspaces.filter(pk=pk).first()):
        raise UsageError(f"{repository.name} has no workspace {pk}.")
    if workspace.closed_at and not closed_too:
        raise UsageError(f"Workspace {pk} is closed. Reopen it, or open another.")
    return workspace


def lock(repository: Repository, pk: int) -> SharedLock:
    return SharedLock(home.mirror(repository.pk) / f"workspace-{pk}.turn")


@contextmanager
def turn(
    repository: Repository, pk: int, *, closed_too: bool = False, patience: float | None = None
) -> Iterator[Workspace]:
    """Every change is made in here, to the row that this yields."""
    try:
        held = lock(repository, pk).acquire(timeout=PATIENCE if patience is None else patience)
    except Timeout:
        raise rules.Busy(f"Another request is still at work on workspace {pk}.") from None
    with held:
        yield find(repository, pk, closed_too=closed_too)


def _keeper(workspace: Workspace) -> str:
    return f"{KEEPERS}{workspace.pk}"


def _rescues(workspace: Workspace) -> str:
    return f"{RESCUES}{workspace}/"


def keep(workspace: Workspace, mirror: Mirror) -> None:
    """Call it before saving. The ref holds the stored state too, so either is whole if this process dies."""
    commits = workspace.commits | Workspace.objects.get(pk=workspace.pk).commits
    keeper = editing.hold(mirror, mirror.tree_of(workspace.head), sorted(commits), str(workspace))
    mirror.update_refs({_keeper(workspace): keeper})
    workspace.used_at = timezone.now()


def require_room(repository: Repository) -> None:
    """In the transaction that opens one."""
    repository.lock()
    rules.require_below(still_open(repository).count(), rules.MAX_OPEN, "open workspaces", "Close one first.")


def record_pushed(workspace: Workspace, mirror: Mirror, branch: str, commit: str) -> None:
    """In its `turn`, once the push has landed."""
    workspace.pushed[branch] = commit
    keep(workspace, mirror)
    workspace.save()
    with mirror.lock():
        mirror.receipt(branch).unlink(missing_ok=True)
        mirror.update_refs({tracking_ref(branch): commit})


def is_pushed(workspace: Workspace, mirror: Mirror, commit: str) -> bool:
    return refs.is_within(mirror, commit, refs.ON_REMOTE, workspace.pushed.values())


def close(workspace: Workspace, mirror: Mirror) -> None:
    """What exists nowhere else gets a rescue ref first."""
    own = {f"branch {name}": tip for name, tip in workspace.branches.items() if not is_pushed(workspace, mirror, tip)}
    own |= {"uncommitted edits": workspace.edits} if workspace.edits else {}
    own |= {f"stash {stash['id'][:10]}": stash["id"] for stash in workspace.stashes}
    places = {commit: f"{_rescues(workspace)}{commit[:10]}" for commit in own.values()}
    mirror.update_refs({ref: commit for commit, ref in places.items()})
    workspace.rescued = [{"what": what, "ref": places[commit]} for what, commit in own.items()]
    workspace.closed_at = timezone.now()
    workspace.save()
    if not own:
        let_go(workspace, mirror)


def let_go(workspace: Workspace, mirror: Mirror) -> None:
    """Of a closed one. Its commits go when the mirror is next rid of what nothing holds."""
    mirror.update_refs(dict.fromkeys(upkeep.refs(mirror, _keeper(workspace), _rescues(workspace))))
    workspace.rescued = []
    workspace.save()


def reopen(workspace: Workspace, mirror: Mirror) -> None:
    if not workspace.closed_at:
        raise UsageError(f"Workspace {workspace.pk} is open.")
    if upkeep.present(mirror, workspace.commits) != workspace.commits:
        raise UsageError(f"The mirror no longer has the commits of workspace {workspace.pk}. Open another.")
    keep(workspace, mirror)
    workspace.closed_at, workspace.rescued = None, []
    with transaction.atomic():
        require_room(workspace.repository)
        workspace.save()
    mirror.update_refs(dict.fromkeys(upkeep.refs(mirror, _rescues(workspace))))
