"""Adding and configuring repositories."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from django.db import IntegrityError, transaction
from django.db.models import F, Q
from django.utils import timezone

from forge.errors import NotFound
from forge.snapshots import RepoInfo
from forge.source import parse_source
from forge.tokens import TOKEN
from tasks import access, accounts, issued, vault
from tasks.agents import roster
from tasks.models import Item, Job, Repository
from tasks.operations import limits, preflight
from tasks.operations.authority import allowed, audit
from tasks.rules.budget import FAILURES
from tasks.rules.config import parse_config
from tasks.rules.errors import Misconfigured, UsageError
from tasks.rules.needs import Role
from tasks.rules.states import State
from tasks.rules.tables import Budget
from tasks.rules.toml_lines import line_of
from tasks.rules.trust import digest
from tasks.telling import labels

MAX_TOKEN_CHARS = 4000
_IDENTITY = ("login", "author_name", "author_email", "found_by")
_NAME = re.compile(r"\w[\w.-]{0,99}")


class ChangedMeanwhile(UsageError):
    """The configuration is no longer the one that the edit began from."""


def find(name: str) -> Repository:
    if repository := Repository.objects.filter(name__iexact=name.strip()).first():
        return repository
    known = ", ".join(Repository.objects.order_by("name").values_list("name", flat=True)[:20])
    hint = f"There are: {known}." if known else "Add one with `spar-web repo add`."
    raise UsageError(f"No repository is named {name}. {hint}")


def refresh(repository: Repository) -> RepoInfo:
    """Asks the forge about the repository and the token, and takes the answer onto the row without saving it."""
    try:
        info = access.forge_of(repository).describe()
    except NotFound as error:
        raise UsageError(f"{repository.url} was not found. Check the URL, and that the token may see it.") from error
    issued.follow(repository.url, info.url)
    repository.url, repository.default_branch, repository.login = info.url, info.default_branch, info.account.login
    repository.author_name, repository.author_email = info.account.name, info.account.email
    if list(info.ci_files) != repository.ci_files:  # stored at once, since a push must never go by older ones
        repository.ci_files = list(info.ci_files)
        Repository.objects.filter(pk=repository.pk or 0).update(ci_files=repository.ci_files)
    return info


@contextmanager
def _pointing_into(config: str) -> Iterator[None]:
    """Adds the line to a fault that was found without the text at hand."""
    try:
        yield
    except Misconfigured as fault:
        if line := line_of(config.removeprefix("\ufeff"), fault.place):
            raise Misconfigured(f"In line {line} of the configuration: {fault}", fault.place, line) from fault
        raise


@allowed(Role.ADMIN)
def add(
    source: str, *, name: str = "", forge: str | None = None, token_env: str = "", config: str = "", token: str = ""
) -> Repository:
    config = roster.with_installed_pair(config)
    found = parse_source(source, forge, accounts.sites(parse_config(config).git))
    preflight.require_variable_name(token_env)
    name = name.strip() or re.sub(r"[^\w.-]+", "-", found.name).lstrip(".-")
    if not _NAME.fullmatch(name):
        raise UsageError(
            "A repository's name takes letters, digits, dots, dashes and underscores. Give one with --name."
        )
    repository = Repository.at(found, name=name, token_env=token_env, config_text=config)
    repository.sealed_token = _sealed(token) if token.strip() and not found.is_folder else ""
    info = refresh(repository)
    preflight.require_usable(info)
    with _pointing_into(config):
        preflight.require_agents(repository)
        preflight.require_ssh(repository)
        preflight.require_base(repository)
    if twin := Repository.objects.filter(url__iexact=repository.url).first():
        raise UsageError(f"That repository is already here as {twin.name}. Change it with `spar-web repo config`.")
    try:
        with transaction.atomic():
            repository.save()
            audit("add repository", repository, repository.url)
    except IntegrityError as error:
        raise UsageError(f"A repository is already named {name}. Give this one another with --name.") from error
    labels.create_once(repository)
    return repository


@allowed(Role.ADMIN)
def configuration(repository: Repository) -> tuple[str, str]:
    """The text, which may hold secrets, and its version, to hand to `configure`."""
    return repository.config_text, digest(repository.config_text)


@allowed(Role.ADMIN)
def configure(repository: Repository, config: str, *, version: str | None = None) -> None:
    """With a `version`, it replaces only that one. A refusal leaves `repository` as it was."""
    config = roster.with_installed_pair(config)
    proposed = copy(repository)
    proposed.config_text = config
    with _pointing_into(config):
        preflight.require_agents(proposed)
    changed = _try_new_connection(repository, proposed)
    with transaction.atomic():
        repository.lock()
        stored = Repository.objects.get(pk=repository.pk)
        if version is not None and version != configuration(stored)[1]:
            raise ChangedMeanwhile(
                "Somebody has changed the configuration since you opened it, so yours was not saved."
            )
        for field in (fields := ("config_text", *changed)):
            setattr(repository, field, getattr(proposed, field))
        repository.save(update_fields=fields)
        audit("configure", repository)
        in_line = Job.objects.filter(run__repository=repository, token="").exclude(agent="")
        in_line.update(agent="", agent_slots=None)  # the agent whose slots they found full, or its cap, may be another
        limits.follow_budget(repository, _budget_of(stored))


def _budget_of(repository: Repository) -> Budget | None:
    try:
        return repository.config.budget
    except UsageError:  # it is being mended
        return None


def _try_new_connection(present: Repository, proposed: Repository) -> tuple[str, ...]:
    """The forge has to accept another account or transport first. Returns the fields that this has changed."""
    try:
        was = accounts.connection(present)
    except Misconfigured:  # it is being mended
        return ()
    now = accounts.connection(proposed)
    if is_another := now.account.chosen != was.account.chosen:
        _end_earlier_claim(proposed)
        preflight.require_usable(refresh(proposed))
    if now.transport.chosen != was.transport.chosen:
        preflight.require_ssh(proposed)
    return _IDENTITY if is_another else ()


def _end_earlier_claim(repository: Repository) -> None:
    """A row from an earlier release may live on another host's usual variable, but never falls back to it."""
    repository.found_by = repository.found_by or accounts.AS_STORED


def _sealed(token: str) -> str:
    if not TOKEN.fullmatch(token := token.strip()) or len(token) > MAX_TOKEN_CHARS:
        raise UsageError("That is not a token: it has spaces or unusual characters in it, or is too long.")
    return vault.seal(token)


@allowed(Role.ADMIN)
def set_token(repository: Repository, token: str) -> None:
    """The forge has to accept it first. An empty one removes the stored one, in favour of the environment's."""
    if repository.is_folder:
        raise UsageError(f"{repository.name} is a folder, and needs no token.")
    if repository.sealed_token:
        _end_earlier_claim(repository)
    repository.sealed_token = _sealed(token) if token.strip() else ""
    preflight.require_usable(refresh(repository))
    with transaction.atomic():
        repository.save(update_fields=["sealed_token", *_IDENTITY])
        audit("replace token" if repository.sealed_token else "remove token", repository)


@allowed(Role.OPERATOR)
@transaction.atomic
def set_paused(repository: Repository, paused: bool) -> None:
    """A step that is under way finishes, and no other starts. What is in the forge's merge queue is taken out."""
    repository.lock()
    repository.refresh_from_db(fields=["paused_at", "failures", "being_removed"])
    if repository.being_removed:
        raise UsageError(repository.paused)
    repository.paused_at = (repository.paused_at or timezone.now()) if paused else None
    if not paused:
        repository.failures = []
        repository.alerts.filter(kind=FAILURES).delete()
    repository.save(update_fields=["paused_at", "failures"])
    audit("pause" if paused else "resume", repository)
    limits.follow_pause(Job.objects.filter(run__repository=repository), paused)


def losses(repository: Repository) -> str:
    """What exists nowhere else and would go with the repository."""
    items = Item.objects.filter(issue__repository=repository)
    unpushed = items.exclude(head=F("pushed")).exclude(head=F("base_commit"))
    counts = {
        "unpushed work": unpushed.exists() or items.filter(state__in=[State.FAILED, State.CANCELLED]).exists(),
        "rescued work": repository.prunings.filter(what="worktree", expired=False).exclude(rescue_ref="").exists(),
        "bots' workspaces": repository.workspaces.filter(Q(closed_at=None) | ~Q(rescued=[])).exists(),
        "its issues": repository.records.exists(),
        "its follow-ups": repository.followups.exists(),
    }
    *others, last = [what for what, exists in counts.items() if exists] or [""]
    return f"{', '.join(others)} and {last}" if others else last
