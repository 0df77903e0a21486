"""Renders the prompt templates."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context


@dataclass
class Prompt:
    text: str = ""
    quotations: list[str] = field(default_factory=list)


@pass_context
def _quoted(context: Context, text: str, label: str) -> str:
    """The fence is named after a hash of what it holds, so the text cannot contain its own closing line."""
    context["_prompt"].quotations.append(text)
    fence = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return f"<<<QUOTE {fence} {label}\n{text}\nEND {fence}>>>"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters["quoted"] = _quoted


def render(template: str, **values: Any) -> Prompt:
    prompt = Prompt()
    prompt.text = _TEMPLATES.get_template(f"{template}.md").render(_prompt=prompt, **values).strip() + "\n"
    return prompt
