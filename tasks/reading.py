"""Reads an issue's text the way that agents will see it."""

from collections.abc import Iterable

from forge import snapshots
from forge.protocol import Forge
from tasks.models import Issue, Repository, Write
from tasks.rules import trust
from tasks.rules.compose import marker_in


def vetted(repository: Repository, forge: Forge, issue: snapshots.Issue) -> trust.Vetted:
    """The service's own comments are known by their markers, since its login may be a maintainer's too."""
    markers = {marker for comment in issue.comments if (marker := marker_in(comment.body))}
    own: Iterable[str] = Write.objects.filter(repository=repository, marker__in=markers).values_list(
        "marker", flat=True
    )
    known = set(own) if markers else set()
    return trust.vet(issue, forge.can_write, lambda comment: marker_in(comment.body) in known)


def take_text(row: Issue, issue: snapshots.Issue, text: trust.Vetted) -> None:
    """For trusted text only. The caller saves the row."""
    row.title, row.body, row.comments, row.url = text.title, text.body, list(text.comments), issue.url
    row.digest, row.stamp, row.approved_wording = text.digest, trust.stamp(issue), trust.wording(issue)
