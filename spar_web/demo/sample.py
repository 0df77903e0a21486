"""Makes the sample repository and adds it, through the same operations as any other."""

import json
import sys
from pathlib import Path

from forge.git.command import git
from spar_web.demo import agent
from tasks.agents import confinement
from tasks.models import Repository
from tasks.operations import local_issues, repositories

AUTHOR = {"user.name": "spar-web demo", "user.email": "demo@localhost"}


def _config() -> str:
    python = str(Path(sys.executable).resolve())
    tables: dict[str, dict[str, object]] = {
        **{f"agents.{name}": {"command": [python, "-I", "-S", agent.__file__, name]} for name in agent.NAMES},
        "loop": {"first_implementor": "alternate", "check": [python, "-B", "-S", "-m", "unittest"]},
        # Only the scripts in this package run, so a machine that cannot confine them may do without.
        "sandbox": {
            "mode": "auto" if confinement.built_in() else "none",
            "readable": [sys.base_prefix, str(agent.STORY.parent)],
        },
    }
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
        for name, table in tables.items()
    )


def create(parent: Path) -> Repository:
    story, folder = agent.read_story(), parent / "till"
    folder.mkdir()
    agent.append(folder, story["files"])
    git("init", "--initial-branch=main", cwd=folder)
    for key, value in AUTHOR.items():
        git("config", key, value, cwd=folder)
    git("add", ".", cwd=folder)
    git("commit", "--message=Add prices, baskets and receipts", cwd=folder)
    repository = repositories.add(str(folder), name="demo", config=_config())
    for issue in story["issues"]:
        local_issues.add(repository, issue["title"], issue["body"])
    return repository
