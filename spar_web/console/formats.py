"""Template filters."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from tasks.models import Finding

register = template.Library()
NOTHING = "\N{EN DASH}"
_CODE = re.compile(r"`([^`\n]+)`")


@register.filter
def prose(text: str) -> SafeString:
    """Backticks become code. Nothing else in anyone's text becomes markup, or a link."""
    return mark_safe(_CODE.sub(r"<code>\1</code>", escape(text)))


@register.filter
def paragraphs(text: str) -> list[str]:
    return text.split("\n\n")


@register.filter
def word(name: str) -> str:
    return name.replace("followup", "follow-up").replace("_", " ")


@register.filter
def fates(findings: Sequence[Finding]) -> str:
    counts = Counter(word(finding.status) for finding in findings)
    return ", ".join(f"{number} {status}" if len(counts) > 1 else status for status, number in counts.items())


@register.filter
def web_address(url: str) -> str:
    """A forge supplies these, and a link must not run script."""
    return url if url.startswith(("https://", "http://")) else ""


@register.filter
def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


@register.filter
def count(number: int | None) -> str:
    return NOTHING if number is None else f"{number:,}"


@register.filter
def dollars(amount: float | None) -> str:
    if amount is None:
        return NOTHING
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


@register.filter
def moment(at: datetime) -> SafeString:
    """In UTC; the page's script turns it into the reader's time."""
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), f"{at:%Y-%m-%d %H:%M} UTC")


@register.filter
def clock(at: datetime) -> SafeString:
    return format_html('<time datetime="{}" data-clock>{}</time>', at.isoformat(), f"{at:%H:%M:%S}")
