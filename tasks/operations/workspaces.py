"""Opening and closing a workspace, and changing its branches, files and stashes."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from forge.errors import NotFound
from forge.git import editing, refs
from forge.git.entries import changed
from tasks import access
from tasks.models import Repository, Workspace
from tasks.operations.authority import actor, allowed, audit
from tasks.rules import git_input
from tasks.rules import workspaces as rules
from tasks.rules.counting import some
from tasks.rules.errors import UsageError
from tasks.rules.needs import Role
from tasks.workspaces import store
from tasks.workspaces.bench import Bench, at_bench
from tasks.workspaces.places import Missing, Place

find = store.find


def listing(repository: Repository, *, closed: bool = False) -> QuerySet[Workspace]:
    """Newest first."""
    return repository.workspaces.filter(closed_at__isnull=not closed).order_by("-pk")


def _fetched(place: Place, branch: str) -> str:
    try:
        return place.mirror.fetch(branch)
    except NotFound:
        return ""


def _first_tip(place: Place, name: str, start: str) -> str:
    """A branch that the remote has goes on from there, under the name that it has."""
    git_input.ref_name(name, "branch")
    if place.secrets.found_in(name):
        raise UsageError("The name holds a known secret.")
    if theirs := _fetched(place, name):
        if start:
            raise UsageError(f"The remote has a branch {name}. Leave out `start` to go on from it, or rename yours.")
        return theirs
    place.repository.config.git.rule("branch_name").require(name)
    if place.repository.protects(name):
        raise UsageError(f"{name} is protected (git.protected), so it cannot be made here.")
    base = place.mirror.fetch(place.base)
    return place.resolve(start) if start else base


@allowed(Role.OPERATOR)
def open_workspace(repository: Repository, branch: str = "", start: str = "") -> Workspace:
    place, branch = Place(repository), branch or repository.base
    tip = _first_tip(place, branch, start)
    with transaction.atomic():
        store.require_room(repository)
        made = repository.workspaces.create(branch=branch, branches={branch: tip}, opened_by=actor().name)
        audit("open workspace", repository, f"{made} {branch}")
    with store.turn(repository, made.pk) as workspace:
        store.keep(workspace, place.mirror)
    return made


@allowed(Role.OPERATOR)
def close(workspace: Workspace) -> Workspace:
    with at_bench(workspace.repository, workspace.pk) as bench:
        store.close(bench.row, bench.mirror)
        bench.audit("close workspace")
        return bench.row


@allowed(Role.OPERATOR)
def reopen(workspace: Workspace) -> Workspace:
    with at_bench(workspace.repository, workspace.pk, closed_too=True) as bench:
        store.reopen(bench.row, bench.mirror)
        bench.audit("reopen workspace")
        return bench.row


def _check_out(bench: Bench, name: str) -> None:
    if bench.row.branches[name] != bench.row.head:
        bench.require_clean()
    bench.row.branch = name


def _own_branch(bench: Bench, name: str) -> str:
    if name not in bench.row.branches:
        raise Missing(f"The workspace has no branch {name[:200]}. It has {some(list(bench.row.branches))}.")
    return str(bench.row.branches[name])


@allowed(Role.OPERATOR)
def create_branch(workspace: Workspace, name: str, start: str = "", *, switch: bool = True) -> Workspace:
    with at_bench(workspace.repository, workspace.pk) as bench:
        branches = bench.row.branches
        rules.require_below(len(branches), rules.MAX_BRANCHES, "branches", "Delete a merged one.")
        git_input.require_room(name, branches, "branch")
        branches[name] = _first_tip(bench, name, start)
        if switch:
            _check_out(bench, name)
        return bench.save("create branch", f"{name} {branches[name]}")


@allowed(Role.OPERATOR)
def switch(workspace: Workspace, name: str) -> Workspace:
    with at_bench(workspace.repository, workspace.pk) as bench:
        _own_branch(bench, name)
        _check_out(bench, name)
        return bench.save("switch branch", name)


def _is_merged(bench: Bench, name: str, tip: str) -> bool:
    """Into the current branch or the base. After a squash the commits differ, but merging again would add nothing."""
    mirror = bench.mirror
    if mirror.is_ancestor(tip, bench.row.head) or mirror.is_ancestor(tip, base := mirror.fetch(bench.base)):
        return True
    return bench.row.pushed.get(name) == tip and mirror.merged_tree(base, tip) == mirror.tree_of(base)


@allowed(Role.OPERATOR)
def delete_branch(workspace: Workspace, name: str) -> Workspace:
    with at_bench(workspace.repository, workspace.pk) as bench:
        tip = _own_branch(bench, name)
        bench.require_unprotected(name)
        if name == bench.row.branch:
            raise UsageError(f"{name} is checked out. Switch to another branch first.")
        if not _is_merged(bench, name, tip):
            raise UsageError(
                f"{name} has commits that are in neither {bench.row.branch} nor {bench.base}, so it stays."
            )
        del bench.row.branches[name]
        bench.row.pushed.pop(name, None)
        return bench.save("delete branch", f"{name} {tip}")


@allowed(Role.OPERATOR)
def apply_patch(workspace: Workspace, patch: str) -> Workspace:
    with at_bench(workspace.repository, workspace.pk) as bench:
        data = git_input.patch(patch).encode()
        git_input.paths(editing.paths_in(bench.mirror, data))
        tree, entries = editing.apply(bench.mirror, bench.row.content, data)
        git_input.paths(entries)
        if path := editing.holding(bench.mirror, entries, bench.secrets.forms):
            raise editing.Unfit(f"{path} would hold a known secret, so nothing was changed.")
        bench.set_files(tree)
        return bench.save("apply patch", some(list(entries)))


def _require_amendable(bench: Bench) -> None:
    head = bench.row.head
    if store.is_pushed(bench.row, bench.mirror, head):
        raise UsageError(f"Commit {head[:10]} has been pushed, so it cannot be amended. Make a new commit.")
    if refs.is_within(bench.mirror, head, [refs.OWN_TAGS]):
        raise UsageError(f"Commit {head[:10]} is tagged, so it cannot be amended. Delete the tag, or commit anew.")


@allowed(Role.OPERATOR)
def commit(workspace: Workspace, message: str, paths: Sequence[str], *, amend: bool = False) -> Workspace:
    """Edits to other paths stay uncommitted. An amendment may leave out the message or the paths."""
    with at_bench(workspace.repository, workspace.pk) as bench:
        mirror, head, files = bench.mirror, bench.row.head, bench.row.content
        bench.require_unprotected()
        if not (named := git_input.paths(paths)) and not (amend and message):
            raise UsageError("Name the paths to commit.")
        edits = changed(mirror, head, files)
        rules.require_changed(named, edits)
        tree = mirror.tree_of(files)
        if len(named) < len(edits):
            tree = editing.with_entries(mirror, head, {path: edits[path] for path in named})
        if amend:
            _require_amendable(bench)
            was = editing.original(mirror, head)
            made = bench.commit(tree, was.parents, bench.message(message or was.message), was.author)
        else:
            made = bench.commit(tree, [head], bench.message(message))
        bench.move_to(made)
        bench.set_files(mirror.tree_of(files))
        return bench.save("amend" if amend else "commit", f"{bench.row.branch} {made}")


@allowed(Role.OPERATOR)
def stash(workspace: Workspace, message: str = "") -> Workspace:
    with at_bench(workspace.repository, workspace.pk) as bench:
        row = bench.row
        if not row.edits:
            raise UsageError("There are no edits to stash.")
        rules.require_below(len(row.stashes), rules.MAX_STASHES, "stashes", "Pop or discard one.")
        made = {"id": row.edits, "branch": row.branch, "message": message and bench.message(message).strip()}
        row.stashes, row.edits = [made, *row.stashes], ""
        return bench.save("stash", made["id"])


@allowed(Role.OPERATOR)
def pop_stash(workspace: Workspace, stash_id: str = "") -> Workspace:
    with at_bench(workspace.repository, workspace.pk) as bench:
        row, mirror = bench.row, bench.mirror
        popped = row.stashes.pop(rules.stash_index(row.stashes, stash_id))["id"]
        merged = editing.carried_over(mirror, popped, editing.original(mirror, popped).parents, row.content)
        bench.set_files(bench.cleanly("The stash", merged))
        return bench.save("pop stash", popped)


@allowed(Role.OPERATOR)
def create_tag(workspace: Workspace, name: str, message: str, rev: str = "HEAD") -> refs.Tag:
    """It belongs to the repository, and outlasts the workspace."""
    with at_bench(workspace.repository, workspace.pk) as bench:
        mirror, text = bench.mirror, bench.message(message)
        bench.without_secret(git_input.ref_name(name, "tag"), "name")
        target = bench.resolve(rev)
        with mirror.lock():
            known = refs.tags(mirror)
            git_input.require_room(name, (tag.name for tag in known), "tag")
            own = sum(tag.local for tag in known)
            rules.require_below(own, rules.MAX_OWN_TAGS, "unpushed tags", "Push or delete one.")
            refs.make_tag(mirror, name, target, text, access.author_of(bench.repository))
        bench.save("create tag", f"{name} {target}")
        return refs.tags(mirror, name)[0]


@allowed(Role.OPERATOR)
def delete_tag(workspace: Workspace, name: str) -> Workspace:
    """Only an unpushed one, and only if its commit does not go with it."""
    with at_bench(workspace.repository, workspace.pk) as bench:
        mirror, ref = bench.mirror, refs.own_tag(git_input.ref_name(name, "tag"))
        with mirror.lock():
            if not (target := refs.commits_at(mirror, [ref])[0]):
                raise Missing(f"There is no unpushed tag {name}.")
            if not refs.is_within(mirror, target, refs.ON_REMOTE, bench.row.commits):
                raise UsageError(f"Only {name} holds commit {target[:10]} here. Make a branch from it first.")
            mirror.update_refs({ref: None})
        return bench.save("delete tag", f"{name} {target}")
