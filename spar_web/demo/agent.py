"""A scripted agent. It speaks the agent protocol, and takes its edits and answers from story.toml."""

import json
import os
import sys
import time
import tomllib
from pathlib import Path
from typing import Any

NAMES = ("scripted-a", "scripted-b")
STORY = Path(__file__).with_name("story.toml")
PACE_SECONDS = 0.6  # slow enough to watch


def read_story() -> dict[str, Any]:
    return tomllib.loads(STORY.read_text(encoding="utf-8"))


def append(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        with (folder / name).open("a", encoding="utf-8") as file:
            file.write(text)


def act(name: str, step: str, numbers: list[int], round_number: int) -> dict[str, Any]:
    issues = dict(enumerate(read_story()["issues"], 1))
    if step == "triage":
        return {"verdicts": [{"issue": number, **issues[number]["triage"][name]} for number in numbers]}
    if step not in issues[numbers[0]]:
        return {"status": "error", "summary": f"The script has no lines for the {step} step."}
    lines: dict[str, Any] = issues[numbers[0]][step][max(round_number - 1, 0)]
    for edit in lines.pop("replace", []):
        file = Path(edit["file"])
        file.write_text(file.read_text(encoding="utf-8").replace(edit["old"], edit["new"]), encoding="utf-8")
        print(f"Edited {file}.")
    append(Path(), added := lines.pop("append", {}))
    for path in added:
        print(f"Added to {path}.")
    return lines


def main() -> None:
    name, step, prompt = sys.argv[1], os.environ["SPAR_STEP"], sys.stdin.read()
    print(f"{name} is a script, not a model. It was sent {len(prompt):,} characters for the {step} step.", flush=True)
    time.sleep(PACE_SECONDS)
    numbers = [int(number) for number in os.environ["SPAR_NUMBERS"].split(",")]
    print(json.dumps(act(name, step, numbers, int(os.environ["SPAR_ROUND"])), indent=2))


if __name__ == "__main__":
    main()
