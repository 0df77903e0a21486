"""What a rally has come to, and the stand-in repositories of rallies that have none registered."""

import re
from dataclasses import dataclass
from pathlib import Path

from forge.git import handback, snapshot, upkeep
from forge.git.mirror import Mirror
from forge.git.worktree import Worktree
from forge.source import FOLDER, Source, kind_named, parse_source
from tasks import access, accounts, home
from tasks.agents import roster
from tasks.engine.transitions import how_to_resume
from tasks.models import Item, Job, Repository, Run
from tasks.operations import preflight, runs
from tasks.operations.authority import allowed
from tasks.pruning.refs import RESCUES, fetch_hint
from tasks.rules import rally
from tasks.rules.config import parse_config
from tasks.rules.errors import UsageError
from tasks.rules.needs import Role
from tasks.rules.rally import Json
from tasks.rules.routing import Options

LOCAL_TITLE = "The uncommitted changes in a working tree"
LOCAL_BODY = (
    "Their author has written no description. Work out from the change itself what it is for, "
    "and judge whether it does that correctly and safely."
)


@dataclass(frozen=True)
class Begun:
    run: Run
    item: Item
    is_own: bool  # rather than one that was live or had ended already


@allowed(Role.OPERATOR)
def start(repository: Repository, number: int, options: Options, *, again: bool = False) -> Begun:
    request = runs.Request(repository, "rally", again=again, options=options, pulls=[number])
    [entry] = runs.plan(request)
    is_own, pull = entry.admission.action in ("start", "reopen"), entry.routed and entry.routed.pull
    if pull and pull.state != "open":  # an earlier rally's approval may be of another head
        raise UsageError(f"Pull request {entry.issue.ref} is {pull.state}.")
    if is_own and pull and not pull.from_fork:
        preflight.require_commands(repository)
    run = runs.start(request, [entry])
    return Begun(run, run.items.get(), is_own)


def history(item: Item) -> dict[str, Json]:
    """Each review and each round's fix so far, by the name of its file."""
    under_way = {f"{pk}.{turn}" for pk, turn in Job.objects.filter(item=item).values_list("pk", "turn")}
    last_of_turn = {call.turn: call for call in item.calls.exclude(turn__in=under_way).order_by("pk")}
    calls = [
        rally.Call(c.step, c.round, c.agent, c.commit, c.started_at.isoformat(), c.answer, c.error, c.edited)
        for c in last_of_turn.values()
        if c.answer or c.error
    ]
    return rally.history(calls, item.approved)


def _mirror(item: Item) -> Mirror:
    return Mirror.offline(home.mirror(item.issue.repository_id))


def outcome(item: Item) -> Json | None:
    """The JSON that the command prints, or nothing while the rally is live."""
    if item.live:
        return None
    summary = item.reason.removesuffix(how_to_resume(item)).strip()
    told = rally.result_json(rally.RESULT_OF.get(item.state, "error"), summary, list(history(item).values()))
    if item.pushed:
        told["head"] = item.pushed
    if item.head != item.pushed:
        told["fixes"] = {"commit": item.head, "approved": item.head == item.approved, "fetch": fetch_hint(item)[1:-1]}
    return told


def patch(item: Item, paths: list[str] | None = None) -> bytes:
    """The fixes that the pull request lacks."""
    return handback.patch(_mirror(item), item.pushed, item.head, paths) if item.head != item.pushed else b""


def undoing(item: Item, paths: list[str]) -> bytes:
    """The patch that takes the fixes to these paths out again."""
    return handback.patch(_mirror(item), item.head, item.pushed, paths)


def has_uncommitted_edits(item: Item) -> bool:
    """Whether it broke off with work that no patch holds."""
    if item.state in rally.RESULT_OF or not item.head:
        return False
    worktree = Worktree(_mirror(item), home.worktree(item.folder_name), item.base_commit)
    return bool((worktree.touched and worktree.changes()) or upkeep.refs(worktree.mirror, RESCUES))


def _stored(source: Source, token_env: str, config: str) -> Repository:
    assert home.root() != home.operators()
    config = roster.with_installed_pair(config)
    repository = Repository.at(source, name=source.name, token_env=token_env, config_text=config)
    preflight.require_agents(repository)
    repository.save()
    return repository


@allowed(Role.ADMIN)
def stand_in(address: str, forge: str | None, token_env: str, config: str) -> Repository:
    """For a private home. Unlike a registered repository it needs no write access, and is given no labels."""
    preflight.require_variable_name(token_env)
    # A checked-out branch could hold a folder that is called owner/name.
    sites = accounts.sites(parse_config(config).git)
    source = parse_source(
        address, forge and kind_named(forge), sites, folders=not re.fullmatch(r"[\w-]+/[\w.-]+", address.strip())
    )
    if source.is_folder:
        raise UsageError("--repo takes no folder. For a working tree, use --local.")
    return _stored(source, token_env, config)


@dataclass(frozen=True)
class Proposal:
    """A working tree's changes as a pull request of a private repository, so that the loop takes them like any."""

    repository: Repository
    number: int
    tree: snapshot.WorkingTree
    left_out: dict[str, str]


@allowed(Role.ADMIN)
def propose(tree: snapshot.WorkingTree, config: str, skipped: list[Path]) -> Proposal:
    folder = home.mirror(1)  # the first repository of a new home is its own mirror, and nothing is copied twice
    repository = _stored(Source(FOLDER, str(folder)), "", config)
    folder.parent.mkdir(parents=True, exist_ok=True)
    base, forge = repository.config.loop.base_branch or "main", access.forge_of(repository)
    branches = base, f"{base}-uncommitted"
    taken = snapshot.take(tree, Mirror(folder, forge.remote), branches, skipped)
    pull = forge.open_pull(branches[1], base, LOCAL_TITLE, LOCAL_BODY, draft=False)
    return Proposal(repository, pull.number, tree, taken.left_out)


def hand_back(item: Item, proposal: Proposal) -> dict[str, str]:
    """Each fixed path, with why its fix is not in the working tree or else nothing."""
    mirror = _mirror(item)
    paths = mirror.changed_paths(item.pushed, item.head) if item.head != item.pushed else []
    if item.state not in rally.RESULT_OF or item.read != item.head:
        return dict.fromkeys(paths, "comes from a rally that did not finish reviewing it")
    barred = dict.fromkeys(rally.running_unasked(paths), "steers CI, agents or tools, so it is yours to read first")
    return handback.apply(proposal.tree, mirror, item.pushed, item.head, barred) if paths else {}
