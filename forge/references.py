"""How a pull request's words claim an issue."""

import re

_CLAIM = re.compile(r"(?:\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)|^refs):?\s+#(\d{1,10})\b", re.I | re.M)


def claimed_issues(text: str, *, closing_only: bool = False) -> set[int]:
    """The issues that `text` closes, or works towards with a line that starts `Refs #N`."""
    return {int(number) for closes, number in _CLAIM.findall(text) if closes or not closing_only}
