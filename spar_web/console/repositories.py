"""The list of repositories, and adding, examining, pausing and removing one."""

import re

from django.db.models import Count, OuterRef, Subquery
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from forge.source import FORGE_NAMES
from forge.tokens import DEFAULT_VARIABLES
from spar_web.console import choosing
from spar_web.console.acting import Done, act
from spar_web.console.choosing import typed, under_repository
from spar_web.console.paging import page_of
from tasks import accounts
from tasks.models import Job, Repository, Run
from tasks.operations import checkups, removal, repositories, workspaces
from tasks.operations.authority import require
from tasks.rules.errors import Misconfigured, UsageError
from tasks.rules.needs import Role
from tasks.rules.secrets import Secrets
from tasks.rules.workspaces import MAX_OPEN

A_PAGE = 50
# The operations speak of the command's options, where the form has fields.
FIELDS = {
    "with --name": "under Name",
    "--token-env takes": "The token's variable takes",
    "name the token's variable with --token-env": "paste the token in its own field",
    "Add --forge github, --forge gitlab or --forge gitea": "Choose it under Forge",
    " Change it with `spar-web repo config`.": "",
    "There is no forge token: set": "There is no forge token: paste one, or set",
    "name its variable with --token-env": "paste one or name its variable",
    "Leave out --forge": "Leave Forge to the address",
    **{f": set {names[0]} where": f": paste one, or set {names[0]} where" for names in DEFAULT_VARIABLES.values()},
}
form_page = require_http_methods(["GET", "HEAD", "POST"])


@require_safe
def listing(request: HttpRequest) -> HttpResponse:
    latest = Run.objects.filter(repository=OuterRef("pk")).order_by("-pk")
    rows = Repository.objects.select_related("checkup").annotate(last_run_at=Subquery(latest.values("created_at")[:1]))
    context = {
        "page": page_of(request, rows.order_by(Lower("name")), A_PAGE),
        "live": dict(Job.objects.exclude(item=None).values_list("run__repository").annotate(Count("pk"))),
        "checkup_of": checkups.last,
        "forges": FORGE_NAMES,
    }
    return render(request, "console/repositories.html", context)


def _without_token(text: str, request: HttpRequest) -> str:
    return Secrets([typed(request, "token").strip()]).redact(text)


@form_page
def add(request: HttpRequest) -> HttpResponse:
    require(Role.ADMIN)
    given = {field: typed(request, field) for field in ("source", "name", "forge", "token_env", "config")}
    lines: list[int | None] = []

    def form(why: str = "") -> HttpResponse:
        """A token is never sent back, whichever field it was put in."""
        kept = given | {field: _without_token(given[field], request) for field in ("source", "name")}
        kept["source"] = re.sub(r"(?i)(?<=://)(?!git@)[^/]*@", "", kept["source"])
        kept["token_env"] = given["token_env"] if re.fullmatch(r"[A-Z_][A-Z0-9_]*", given["token_env"]) else ""
        for option, field in FIELDS.items():
            why = why.replace(option, field)
        context = {"why": _without_token(why, request), "line": lines[0] if lines else None, "forges": FORGE_NAMES}
        return render(
            request, "console/add_repository.html", context | {"given": kept, "pasted": bool(typed(request, "token"))}
        )

    def change() -> Done:
        options = {"name": given["name"], "token_env": given["token_env"].strip(), "config": given["config"]}
        try:
            added = repositories.add(
                given["source"], forge=given["forge"] or None, token=typed(request, "token"), **options
            )
        except Misconfigured as fault:
            lines.append(fault.line)
            raise
        return Done(f"Added {added.name}. No work has started.", reverse("repository", args=[added.name]))

    return act(request, change, form) if request.method == "POST" else form()


@form_page
def overview(request: HttpRequest, name: str) -> HttpResponse:
    return _replace_token(request, name) if request.method == "POST" else _overview(request, choosing.named(name))


def _overview(request: HttpRequest, repository: Repository, token_refusal: str = "") -> HttpResponse:
    context = {
        "repository": repository,
        "checkup": checkups.last(repository),
        "workspaces": list(workspaces.listing(repository)),
        "max_workspaces": MAX_OPEN,
        "has_run": repository.runs.exists(),
        "connection": accounts.connection(repository),
        "token_refusal": _without_token(token_refusal, request),
        "forges": FORGE_NAMES,
    }
    return render(request, "console/repository.html", context)


@require_POST
def examine(request: HttpRequest, name: str) -> HttpResponse:
    def change() -> str:
        checkups.start(choosing.named(name))
        return "The doctor has begun."

    return act(request, change)


@require_POST
def pause(request: HttpRequest, name: str, paused: bool) -> HttpResponse:
    def change() -> str:
        repositories.set_paused(choosing.named(name), paused)
        return "Paused. Steps that are under way finish, and no other starts." if paused else "Resumed."

    return act(request, change)


def _replace_token(request: HttpRequest, name: str) -> HttpResponse:
    def change() -> Done:
        require(Role.ADMIN)
        repository, token = choosing.named(name), "" if "forget" in request.POST else typed(request, "token")
        if not token.strip() and "forget" not in request.POST:
            raise UsageError("Paste the new token first.")
        repositories.set_token(repository, token)
        said = "The token is replaced." if token else "The stored token is forgotten."
        return Done(f"{said} The forge knows this one as {repository.login}.", reverse("repository", args=[name]))

    return act(request, change, lambda why: _overview(request, choosing.named(name), why))


@form_page
def remove(request: HttpRequest, name: str) -> HttpResponse:
    require(Role.ADMIN)
    repository = choosing.named(name)

    def change() -> Done:
        if typed(request, "confirm").strip().casefold() != repository.name.casefold():
            raise UsageError(f"Type {repository.name} to confirm.")
        if checkups.is_running(repository):
            raise UsageError("The doctor is examining it. Wait until that is over.")
        removal.remove(repository)
        return Done(f"Removed {repository.name}.", reverse("repositories"))

    if request.method == "POST":
        return act(request, change)
    context = {"repository": repository, "losses": repositories.losses(repository)}
    return render(request, "console/remove_repository.html", context)


urlpatterns = [
    path("repositories", listing, name="repositories"),
    path("repositories/+add", add, name="add-repository"),
    under_repository("", overview, "repository"),
    under_repository("/doctor", examine, "examine-repository"),
    path("repositories/<str:name>/pause", pause, {"paused": True}, name="pause-repository"),
    path("repositories/<str:name>/resume", pause, {"paused": False}, name="resume-repository"),
    under_repository("/remove", remove, "remove-repository"),
]
