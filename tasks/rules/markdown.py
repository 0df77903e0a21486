"""Reads Markdown as a person sees it on the forge."""

import re
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt

CODE_SPAN = r"(?<!`)(?P<ticks>`{1,20})(?!`)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`)"
# Control, zero-width, direction, tag and variation characters: a model reads them and a person does not.
_INVISIBLE = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ud800-\udfff"
    "\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_HIDDEN = re.compile(
    rf"(?P<shown>\\.|{CODE_SPAN})"
    r"|<!--.*?(?:-->|\Z)|<\?[^>]{0,5000}>|<![A-Za-z\[][^>]{0,5000}>"
    r"|(?<=!\[)[^\]]{1,2000}(?=\][(\[])"  # an image's alternative text
    r"""|(?P<link>\]\([^\s()]{0,2000})\s+(?:"[^"]{0,2000}"|'[^']{0,2000}')(?=\))"""  # a link's tooltip
    r"|(?P<tag><[A-Za-z][\w-]{0,30}\s[^<>]{0,5000}>)",
    re.S,
)
_ATTRIBUTE = re.compile(r"""\s(?!(?:href|src)=)[\w-]{1,60}=(?:"[^"]*"|'[^']*')""")
_BLOCKS = MarkdownIt("commonmark").disable("inline")


def visible_characters(text: str) -> str:
    return _INVISIBLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def _shown(match: re.Match[str]) -> str:
    return match["shown"] or match["link"] or _ATTRIBUTE.sub("", match["tag"] or "")


def visible_text(source: str) -> str:
    """Drops what the forge does not show: comments, unused link definitions, tooltips and invisible characters."""
    source = visible_characters(source)
    found: dict[str, Any] = {}
    tokens = _BLOCKS.parse(source, found)
    code = {n for token in tokens if token.type in ("fence", "code_block") and token.map for n in range(*token.map)}
    written = " ".join(token.content for token in tokens if token.type == "inline").upper()
    used = set(re.findall(r"\[([^\[\]]{1,999})\]", written))
    definitions = [entry for label, entry in found.get("references", {}).items() if label not in used]
    unused = {n for entry in [*definitions, *found.get("duplicate_refs", ())] for n in range(*entry["map"])}
    lines = [(n in code, line) for n, line in enumerate(source.split("\n")) if n not in unused]
    runs = ((is_code, "\n".join(line for _, line in run)) for is_code, run in groupby(lines, lambda pair: pair[0]))
    return "\n".join(text if is_code else _HIDDEN.sub(_shown, text) for is_code, text in runs).strip()


def open_checkboxes(source: str) -> list[str]:
    """The unticked task-list entries, leaving out those in code and quotations."""
    tokens, quote_depth, entries = _BLOCKS.parse(source), 0, []
    for index, token in enumerate(tokens):
        if token.type.startswith("blockquote"):
            quote_depth += token.nesting
        first_in_item = token.type == "inline" and tokens[index - 2].type == "list_item_open"
        if first_in_item and not quote_depth and token.content.startswith("[ ] "):
            entries.append(" ".join(token.content[4:].split()))
    return entries
