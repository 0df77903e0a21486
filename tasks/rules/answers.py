"""What agents answer, and how an answer is found in what they print."""

import json
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError, model_validator

MAX_ANSWER_CHARS = 1_000_000
MAX_FALSE_STARTS = 1000
_OBJECT_START = re.compile(r'\{\s*"')
_SYNONYMS = {
    "small": "s", "medium": "m", "large": "l", "moderate": "m", "blocker": "blocking", "nonblocking": "non-blocking",
    "non_blocking": "non-blocking", "nitpick": "nit", "follow_up": "followup", "follow-up": "followup",
    "filed_issue": "followup",
}  # fmt: skip


def _word(**synonyms: str) -> BeforeValidator:
    def fold(value: Any) -> Any:
        word = value.strip().lower().replace(" ", "_") if isinstance(value, str) else None
        return value if word is None else (_SYNONYMS | synonyms).get(word, word)

    return BeforeValidator(fold)


Number = Annotated[int, Field(ge=0, lt=2**31)]
# No database takes a NUL or half a surrogate pair.
Text = Annotated[str, BeforeValidator(lambda v: re.sub("[\0\ud800-\udfff]", "", v) if isinstance(v, str) else v)]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields


class Verdict(Answer):
    issue: Number
    worth_doing: StrictBool
    tracker: bool = False
    reason: Text
    complexity: Annotated[Literal["s", "m", "l"], _word(med="m")] = "m"
    risk: Annotated[Literal["low", "med", "high"], _word(medium="med", moderate="med")] = "med"
    depends_on: list[Number] = []
    paths: list[Text] = []


class Triage(Answer):
    verdicts: list[Verdict]


class Report(Answer):
    status: Annotated[Literal["completed", "declined", "needs_clarification", "needs_permission", "error"], _word()]
    title: Text = ""
    summary: Text
    changes: list[Text] = []
    testing: Text = ""
    notes: Text = ""


class Point(Answer):
    severity: Annotated[Literal["blocking", "non-blocking", "nit"], _word()]
    title: Annotated[Text, Field(pattern=r"\S")]
    detail: Text = ""
    file: Text = ""
    line: Number | None = None
    in_scope: StrictBool = True
    repeats: Text | None = None


class Ruling(Answer):
    criterion: Number
    ruling: Annotated[Literal["met", "not_met", "needs_person"], _word()]


class Review(Answer):
    summary: Text
    findings: Annotated[list[Point], Field(max_length=200)]
    criteria: list[Ruling] = []
    read_everything: bool | None = None
    next_action: Annotated[Literal["merge", "hand_back", "fix_myself"], _word()] = "hand_back"


class Disposition(Answer):
    finding: Text
    action: Annotated[Literal["fixed", "refuted", "followup"], _word()]
    reasoning: Text = ""


class Response(Answer):
    summary: Text
    dispositions: list[Disposition]
    question: Text = ""


class Unusable(Exception):
    """Its message is the complaint that the agent is shown."""


A = TypeVar("A", bound=Answer)


def last_object(text: str) -> tuple[dict[str, Any], str]:
    """The last JSON object and its source. If the last one is broken, no earlier one stands in for it."""
    text = text[-MAX_ANSWER_CHARS:]
    decoder, position, false_starts = json.JSONDecoder(strict=False), 0, 0
    found: tuple[dict[str, Any], str] | None = None
    complaint = "There was no JSON object in the reply."
    while start := _OBJECT_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
            found = value, text[start.start() : position]
        except json.JSONDecodeError as error:
            found, position = None, max(error.pos, start.end())
            complaint = f"The last JSON object is broken: {error.msg}."
            if (false_starts := false_starts + 1) > MAX_FALSE_STARTS:
                break
        except (RecursionError, ValueError):
            raise Unusable("The JSON is nested too deeply, or holds too long a number.") from None
    if not found:
        raise Unusable(complaint)
    return found


def read_answer(shape: type[A], text: str, quoted: str = "") -> A:
    """`quoted` is the untrusted text that the agent was shown. An object copied out of it is not the agent's answer."""
    value, source = last_object(text)
    if "".join(source.split()) in "".join(quoted.split()):
        raise Unusable("The last JSON object is a copy of quoted material. Answer in your own words.")
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        raise Unusable(f"The answer does not fit the schema ({'; '.join(faults)}).") from error


def strict_schema(shape: type[Answer]) -> dict[str, Any]:
    """The narrow dialect that providers enforce: every property required, nothing extra, no defaults or bounds."""
    schema = shape.model_json_schema()

    def narrow(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return narrow(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return {"type": [option["type"] for option in node["anyOf"]]}
        if "properties" in node:
            inner = {name: narrow(value) for name, value in node["properties"].items()}
            return {"type": "object", "properties": inner, "required": list(inner), "additionalProperties": False}
        kept = {key: node[key] for key in ("type", "enum") if key in node}
        return kept | ({"items": narrow(node["items"])} if "items" in node else {})

    return narrow(schema)
