"""Repositories, with their configuration, token and doctor."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Query
from pydantic import BaseModel, Field

from forge.source import KINDS
from spar_web.api.errors import Refusal
from spar_web.api.paging import Json, Page, Paging, page
from spar_web.api.routing import NOTHING, Calls, repo_named
from spar_web.api.shapes import Reply, Repo, Request
from tasks import accounts
from tasks.models import Repository
from tasks.operations import checkups, removal, repositories
from tasks.operations.authority import require
from tasks.operations.doctor import Level
from tasks.rules.needs import Role

router = Calls("Repositories")


class NewRepo(Request):
    source: str = Field(max_length=4000, description="A clone URL, owner/name on GitHub, or a folder on the server.")
    name: str = ""
    forge: str | None = Field(None, max_length=20, description=f"One of {', '.join(KINDS)}.")
    token: str = Field("", description="Stored encrypted, and never shown again.")
    token_env: str = Field("", description="Or the name of one of the service's environment variables.")
    config: str = Field("", description="TOML.")


class Choice(Reply):
    chosen: str
    why: str


class Connection(Reply):
    forge: Choice
    transport: Choice
    account: Choice


class Config(Reply):
    text: str
    version: str


class NewConfig(Request):
    text: str
    version: str | None = Field(None, description="With it, only that version is replaced.")


class ForgeToken(Request):
    token: str = Field(min_length=1, pattern=r"\S")


class Removal(BaseModel):
    force: bool = Field(False, description="Even if issues, follow-ups or work that exist nowhere else go with it.")


class Remark(Reply):
    level: Level
    subject: str
    text: str
    details: list[str]


class Checkup(Reply):
    state: Literal["running", "finished", "interrupted"]
    remarks: list[Remark]
    problems: int
    by: str
    started_at: datetime
    outdated: bool = Field(description="The configuration or the token has changed since.")


@router.get("/repos", response=Page[Repo])
def list_repos(request: HttpRequest, paging: Query[Paging]) -> Json:
    return page(request, paging, Repository.objects.defer("config_text"), order="pk")


@router.act("/repos", Repo, waits=True)
def add_repo(request: HttpRequest, body: NewRepo) -> Repository:
    """Admin. It starts no paid work."""
    return repositories.add(body.source, **body.model_dump(exclude={"source"}))


@router.get("/repos/{name}", response=Repo)
def get_repo(request: HttpRequest, name: str) -> Repository:
    return repo_named(name)


@router.delete("/repos/{name}", response=NOTHING)
def remove_repo(request: HttpRequest, name: str, how: Query[Removal]) -> None:
    """Admin. Forgets all that the service keeps for it. Nothing on the forge changes."""
    require(Role.ADMIN)  # before it is told what it would lose
    repository = repo_named(name)
    if not how.force and (losses := repositories.losses(repository)):
        raise Refusal(409, "would_lose", f"That would lose {losses}. To remove it anyway, add ?force=true.")
    removal.remove(repository)


@router.get("/repos/{name}/connection", response=Connection)
def get_connection(request: HttpRequest, name: str) -> accounts.Connection:
    """Which forge, transport and account were chosen, and why. It asks no server."""
    return accounts.connection(repo_named(name))


@router.get("/repos/{name}/config", response=Config)
def get_config(request: HttpRequest, name: str) -> Config:
    """Admin, since it may hold secrets."""
    text, version = repositories.configuration(repo_named(name))
    return Config(text=text, version=version)


@router.put("/repos/{name}/config", response=Config)
def set_config(request: HttpRequest, name: str, body: NewConfig) -> Config:
    """Admin. A refusal gives the faulty `line`."""
    repositories.configure(repo_named(name), body.text, version=body.version)
    return get_config(request, name)


@router.put("/repos/{name}/token", response=NOTHING)
def set_forge_token(request: HttpRequest, name: str, body: ForgeToken) -> None:
    """Admin. The forge has to accept it first."""
    repositories.set_token(repo_named(name), body.token)


@router.delete("/repos/{name}/token", response=NOTHING)
def remove_forge_token(request: HttpRequest, name: str) -> None:
    """Admin. The service goes back to the token in its environment."""
    repositories.set_token(repo_named(name), "")


@router.act("/repos/{name}/pause", Repo)
def pause_repo(request: HttpRequest, name: str) -> Repository:
    """A step that is under way finishes, and no other starts."""
    repositories.set_paused(repository := repo_named(name), True)
    return repository


@router.act("/repos/{name}/resume", Repo)
def resume_repo(request: HttpRequest, name: str) -> Repository:
    repositories.set_paused(repository := repo_named(name), False)
    return repository


@router.get("/repos/{name}/doctor", response=Checkup)
def get_checkup(request: HttpRequest, name: str) -> checkups.Result:
    """What the doctor said last, or has said so far."""
    if result := checkups.last(repo_named(name)):
        return result
    raise Refusal(404, "not_found", "The doctor has not examined it yet. A POST to this address starts that.")


@router.act("/repos/{name}/doctor", Checkup, waits=True)
def start_checkup(request: HttpRequest, name: str) -> checkups.Result:
    """Returns at once. The doctor runs `setup` and `check`, and pays no agent."""
    checkups.start(repo_named(name))
    return get_checkup(request, name)
