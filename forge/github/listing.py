"""Lists that must skip nothing while people change them, which GraphQL's cursors allow and page numbers do not."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from forge.github import replies
from forge.github.graph import Graph, Json, each_entry, names_nothing, page_of
from forge.github.issues import SUMMARY_FIELDS, summary_of
from forge.github.standing import PULL_FIELDS, pull_of
from forge.snapshots import IssueSummary, PullRequest
from forge.transport import Params, Transport

BATCH = 100
_CHANGED = page_of(
    "issues",
    f"{SUMMARY_FIELDS} comments(first: 1) {{ totalCount }}",
    "$after",
    "filterBy: $filter, orderBy: {field: UPDATED_AT, direction: ASC}",
)
_OPEN = page_of("pullRequests", PULL_FIELDS, "$after", "states: [OPEN], orderBy: {field: CREATED_AT, direction: ASC}")


def changed_issues(http: Transport, graph: Graph, since: datetime | None) -> Iterator[IssueSummary]:
    """REST is asked first whether there are any, since that costs no quota while its answer stays the same."""
    wanted = {"since": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"} if since else {}
    listed = http.read(f"/repos/{graph.slug}/issues", {"state": "all", **wanted, **replies.PAGE})
    if not listed.next_page and all("pull_request" in entry for entry in listed.data):
        return iter(())

    def page(after: str | None) -> Json:
        variables = {"filter": wanted, "after": after}
        return dict(graph.ask("Changed", "$filter: IssueFilters, $after: String", _CHANGED, variables)["issues"])

    return (summary_of(data, data["comments"]["totalCount"]) for data in each_entry(page(None), page))


def numbered_pulls(graph: Graph, numbers: Sequence[int]) -> dict[int, PullRequest]:
    whole = f"fragment whole on PullRequest {{ {PULL_FIELDS} }}"
    found = graph.numbered("Pulls", "pullRequest", numbers, whole, BATCH, names_nothing)
    return {data["number"]: pull_of(data) for _, data in found}


class OpenPulls:
    """By REST, where an unchanged page costs no quota. Cursors take over if the pages shifted while they were read."""

    def __init__(self, http: Transport, graph: Graph) -> None:
        self._http, self._graph, self._page_size = http, graph, BATCH

    def read(self) -> Iterator[PullRequest]:
        path = f"/repos/{self._graph.slug}/pulls"
        wanted: Params = {"state": "open", "direction": "asc", "per_page": self._page_size}

        def read() -> Iterator[list[PullRequest]]:
            return (list(map(replies.pull, reply.data)) for reply in self._http.replies(path, wanted))

        pages = list(read())
        if len(pages[-1]) == wanted["per_page"]:  # a last page that is full cannot be asked for conditionally
            self._page_size = BATCH - 1 if len(pages[-1]) == BATCH else BATCH
        for page, again in zip(pages[:-1], read(), strict=False):
            if [pull.number for pull in page] != [pull.number for pull in again]:
                return _open_pulls_by_cursor(self._graph)
        return iter(sorted((pull for page in pages for pull in page), key=lambda pull: pull.number))


def _open_pulls_by_cursor(graph: Graph) -> Iterator[PullRequest]:
    def page(after: str | None) -> Json:
        return dict(graph.ask("OpenPulls", "$after: String", _OPEN, {"after": after})["pullRequests"])

    return map(pull_of, each_entry(page(None), page))
