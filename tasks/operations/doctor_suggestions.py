"""Guesses a repository's `setup` and `check` from the files at its root."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

Read = Callable[[str], str]


@dataclass(frozen=True)
class Commands:
    setup: list[str] = field(default_factory=list)
    check: list[str] = field(default_factory=list)


def suggest(files: Collection[str], read: Read) -> Commands:
    """`files` are the names at the root, and `read` gives a file's text, or nothing where there is none."""
    if "Cargo.toml" in files:
        return Commands(["cargo", "fetch"], ["cargo", "test"])
    if "go.mod" in files:
        return Commands(["go", "mod", "download"], ["go", "test", "./..."])
    node = _node(files, read) if "package.json" in files else Commands()
    if node.check:
        return node
    if {"pyproject.toml", "setup.py", "requirements.txt"} & set(files):
        return _python(files, read)
    target = re.search(r"^(test|check)\s*:(?!=)", read("Makefile"), re.M)
    return Commands(node.setup, ["make", target[1]] if target else [])


def _node(files: Collection[str], read: Read) -> Commands:
    installs = {
        "pnpm-lock.yaml": ["pnpm", "install", "--frozen-lockfile"],
        "yarn.lock": ["yarn", "install", "--frozen-lockfile"],
        "bun.lock": ["bun", "install", "--frozen-lockfile"],
        "package-lock.json": ["npm", "ci"],
    }
    setup = next((argv for lock, argv in installs.items() if lock in files), ["npm", "install", "--no-package-lock"])
    try:
        test = str(json.loads(read("package.json"))["scripts"]["test"])
    except (ValueError, KeyError, TypeError, RecursionError):
        test = ""
    return Commands(setup, [setup[0], "run", "test"] if test and "no test specified" not in test else [])


def _python(files: Collection[str], read: Read) -> Commands:
    project = read("pyproject.toml")
    lists = [name for name in ("requirements.txt", "requirements-dev.txt", "requirements-test.txt") if name in files]
    declared = project + "".join(map(read, [*lists, "setup.py", "setup.cfg", "tox.ini"]))
    uses_pytest = "pytest" in declared or bool({"conftest.py", "pytest.ini"} & set(files))
    discover = ["unittest", "discover", *(["-s", "tests"] if "tests" in files and not uses_pytest else [])]
    test = ["python", "-m", *(["pytest"] if uses_pytest else discover)]
    if "uv.lock" in files:
        return Commands(["uv", "sync", "--frozen", "--all-extras"], ["uv", "run", "--no-sync", *test])
    if "poetry.lock" in files:
        return Commands(["poetry", "install"], ["poetry", "run", *test])
    wanted = [f"-r {name}" for name in lists]
    if "setup.py" in files or re.search(r"^\[project\]", project, re.M):
        extra = re.search(r"^\[project\.optional-dependencies\].*?^(dev|tests?)\s*=", project, re.M | re.S)
        wanted.append(f"-e '.[{extra[1]}]'" if extra else "-e .")
    wanted += ["pytest"] if uses_pytest else []
    steps = ["python3 -m venv .venv", *([f".venv/bin/pip install {' '.join(wanted)}"] if wanted else [])]
    return Commands(["sh", "-c", " && ".join(steps)], [".venv/bin/python", *test[1:]])
