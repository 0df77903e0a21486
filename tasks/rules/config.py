"""A repository's configuration: every key, and the one home of its default."""

import difflib
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from tasks.rules.errors import UsageError

MAX_CONFIG_CHARS = 256_000
_BAD_IN_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]")

Folded = BeforeValidator(lambda value: value.strip().lower().replace("-", "_") if isinstance(value, str) else value)
Argv = Annotated[list[str], BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)]
Names = list[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]]
Paths = list[Annotated[str, Field(pattern=r"^(/|~(/|$))")]]
# Accepted so that an existing spar.toml loads; `doctor` lists those that are set.
Inert = Annotated[Any, "inert"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        folded = {}
        for typed, value in table.items():
            key = typed.lower().replace("-", "_")
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key, cls.model_fields, 1)
                hint = f"Did you mean {close[0]}?" if close else f"The keys here are: {', '.join(cls.model_fields)}."
                raise ValueError(f"there is no key {typed}. {hint}")
            if key in folded:
                raise ValueError(f"{key} is set twice, in two spellings. Keep one.")
            folded[key] = value
        return folded

    def inert_keys(self) -> Iterator[str]:
        for key in sorted(self.model_fields_set):
            value = getattr(self, key)
            if "inert" in type(self).model_fields[key].metadata:
                yield key
            elif isinstance(value, Section):
                yield from (f"{key}.{inner}" for inner in value.inert_keys())
            elif isinstance(value, dict):
                sections = ((name, entry) for name, entry in value.items() if isinstance(entry, Section))
                yield from (f"{key}.{name}.{inner}" for name, entry in sections for inner in entry.inert_keys())


class EffortSchedule(Section):
    code: str = ""
    triage: str = ""
    implement: str = ""
    review_1: str = ""
    review_rest: str = ""
    respond: str = ""
    close: str = ""
    round_1: str = ""
    rest: str = ""
    screen: Inert = None
    checkin: Inert = None
    split: Inert = None
    brainstorm: Inert = None
    recheck: Inert = None
    answer: Inert = None


class AgentConfig(Section):
    """An `[agents.NAME]` table. A preset is the same table, kept in a file."""

    preset: Annotated[str, Folded] = ""
    command: Annotated[
        list[str | list[str]], BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)
    ] = []
    args: Argv = []
    modes: dict[Literal["edit", "read", "edit_unconfined", "read_unconfined"], list[str]] = {}
    model: str = ""
    effort: str = ""
    effort_schedule: EffortSchedule = EffortSchedule()
    instructions: str = ""
    output: Annotated[Literal["text", "json", "jsonl", "claude", "codex"], Folded] = "text"
    message_match: dict[str, str] = {}
    message_path: str = ""
    search_paths: list[str] = []
    timeout: PositiveFloat = 3600
    idle_timeout: PositiveFloat | None = None
    fallback: "AgentConfig | None" = None
    env: Names = []
    set_env: dict[str, str] = {}
    readable: Paths = []
    writable: Paths = []
    key_variables: Names = []
    settings_variable: str = ""
    credential_files: list[str] = []
    private_settings: bool = False
    login: list[str] = []
    login_status: list[str] = []
    install: str = ""
    system_via: Inert = None
    models: Inert = None
    efforts: Inert = None
    options_note: Inert = None

    @field_validator("fallback")
    @classmethod
    def _one_fallback(cls, fallback: "AgentConfig | None") -> "AgentConfig | None":
        if fallback and fallback.fallback:
            raise ValueError("a fallback cannot have a fallback of its own.")
        return fallback


class Loop(Section):
    max_rounds: Annotated[int, Field(ge=1, le=50)] = 3
    first_implementor: str = ""
    base_branch: str = ""
    branch_prefix: str = ""
    keep_worktrees: bool = False
    close_skipped: bool = True
    parallel_triage: bool = True
    min_number: NonNegativeInt = 0
    max_issue_chars: PositiveInt = 60_000
    max_triage_chars: PositiveInt = 200_000
    instructions: str = ""
    setup: Argv = []
    check: Argv = []
    command_timeout: PositiveFloat = 1800
    drafts: Annotated[Literal["never", "until_approved", "always"], Folded] = "never"
    followups: Annotated[Literal["local", "issues", "none"], Folded] = "local"
    max_followups: NonNegativeInt = 5
    file_non_blocking: bool = False
    file_nits: bool = False
    effort_schedule: EffortSchedule = EffortSchedule()
    auto_merge: Annotated[bool, "inert"] = False
    absorb_new_issues: Inert = None
    worktrees: Inert = None
    state_store: Inert = None
    checkin_resolve: Inert = None
    checkin_trust: Inert = None
    fork_when_denied: Inert = None
    decompose_trackers: Inert = None
    max_split_parts: Inert = None
    max_tracker_children: Inert = None
    max_checkin_comments: Inert = None
    tick_criteria: Inert = None

    @field_validator("base_branch", "branch_prefix")
    @classmethod
    def _fits_a_ref(cls, name: str) -> str:
        if _BAD_IN_REF.search(name):
            raise ValueError("git does not allow this in a branch name.")
        return name

    @field_validator("setup", "check")
    @classmethod
    def _needs_no_shell(cls, argv: list[str]) -> list[str]:
        if {"&&", "||", "|", ">"} & set(argv) or (argv and re.match(r"\w+=", argv[0])):
            raise ValueError('this runs without a shell. Write it as ["sh", "-c", "..."].')
        return argv

    @model_validator(mode="after")
    def _drafts_can_merge(self) -> Self:
        if self.auto_merge and self.drafts == "always":
            raise ValueError('a draft cannot be merged. Change drafts = "always" or auto_merge.')
        return self


class Style(Section):
    ban_em_dash: bool = True
    ban_ai_attribution: bool = True
    terse: bool = True
    pr_comments: Annotated[Literal["outcome", "rounds", "none"], Folded] = "outcome"
    max_title_chars: NonNegativeInt = 140
    max_summary_chars: NonNegativeInt = 2000
    max_detail_chars: NonNegativeInt = 6000
    max_body_chars: NonNegativeInt = 8000
    max_issue_body_chars: Inert = None
    inline_comments: Inert = None


class Sandbox(Section):
    mode: Annotated[Literal["auto", "none"] | Annotated[list[str], Field(min_length=1)], Folded] = "auto"
    env: Names = []
    readable: Paths = []
    writable: Paths = []


class Git(Section):
    author_name: str = ""
    author_email: str = ""
    sign_off: bool = False
    sign: bool = False
    signing_key: str = ""


class Budget(Section):
    item_calls: PositiveInt = 20
    item_hours: PositiveFloat = 4
    item_usd: PositiveFloat = 20
    day_calls: PositiveInt = 200
    day_usd: PositiveFloat = 100
    open_pull_requests: Inert = None


class Delivery(Section):
    merge_method: Inert = None
    checks_grace: Inert = None
    max_repairs: Inert = None
    needs_person: Inert = None


class Config(Section):
    agents: dict[Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")], AgentConfig] = {}
    loop: Loop = Loop()
    style: Style = Style()
    sandbox: Sandbox = Sandbox()
    git: Git = Git()
    budget: Budget = Budget()
    delivery: Delivery = Delivery()
    schedule: Inert = None
    listen: Inert = None
    projects: Inert = None

    @property
    def pair(self) -> dict[str, AgentConfig]:
        return self.agents or {name: AgentConfig(preset=name) for name in ("claude", "codex")}

    @model_validator(mode="after")
    def _two_agents(self) -> Self:
        if len(self.pair) != 2:
            raise ValueError(f"it takes exactly two [agents.NAME] tables, and there are {len(self.pair)}.")
        choices = [*self.pair, "alternate"]
        if self.loop.first_implementor.lower() not in ("", *map(str.lower, choices)):
            raise ValueError(f"loop.first_implementor must be one of: {', '.join(choices)}.")
        return self

    def first_seat(self, issue_number: int) -> int:
        """Which of the pair implements this issue."""
        wanted, names = self.loop.first_implementor.lower(), [name.lower() for name in self.pair]
        if wanted in names:
            return names.index(wanted)
        return (issue_number + 1) % 2 if wanted == "alternate" else 0


def parse_config(text: str) -> Config:
    if len(text) > MAX_CONFIG_CHARS:
        raise UsageError(f"The configuration is longer than {MAX_CONFIG_CHARS:,} characters. Is it the right file?")
    try:
        return Config.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"The configuration is not valid TOML: {error}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
        said = first["msg"].removeprefix("Value error, ").rstrip(".")
        ending = "" if said.endswith("?") else "."
        raise UsageError(f"In the configuration{f', at {where}' if where else ''}: {said}{ending}") from error


def effort_for(stage: str, own: EffortSchedule, shared: EffortSchedule, default: str) -> str:
    """`stage` is a key of the schedule. The agent's own schedule wins, then the shared one, then the older pair."""
    keys = (stage, "code") if stage in ("implement", "respond") else (stage,)
    older = "round_1" if stage in ("triage", "implement", "review_1") else "rest"
    choices = [getattr(schedule, key) for schedule in (own, shared) for key in keys]
    return next(filter(None, [*choices, getattr(own, older), getattr(shared, older)]), default)
