"""Reads whole issues, many to a query."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from forge.errors import ForgeError, NotFound
from forge.github.graph import Graph, Json
from forge.references import claimed_issues
from forge.snapshots import Comment, Issue, Labelling
from forge.transport import MAX_PAGES

BATCH = 50
MAX_NUMBER = 2**31 - 1  # GraphQL's Int

_ACTOR = "{ __typename login }"
_PULL = "number state repository { id }"
# Each list that can outgrow a page: its own arguments, and what is read of an entry.
_LISTS = {
    "comments": ("", f"fullDatabaseId body isMinimized author {_ACTOR}"),
    "closedByPullRequestsReferences": ("", _PULL),
    "timelineItems": (
        "itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT, CROSS_REFERENCED_EVENT]",
        f"""__typename
        ... on LabeledEvent {{ createdAt label {{ name }} actor {_ACTOR} }}
        ... on RenamedTitleEvent {{ createdAt }}
        ... on CrossReferencedEvent {{ source {{ ... on PullRequest {{ {_PULL} title body }} }} }}""",
    ),
}


def _page_of(name: str, after: str = "null") -> str:
    arguments, fields = _LISTS[name]
    page = f"pageInfo {{ hasNextPage endCursor }} nodes {{ {fields} }}"
    return f"{name}(first: 100, after: {after} {arguments}) {{ {page} }}"


_WHOLE = f"""fragment whole on Issue {{
    number title body url state updatedAt lastEditedAt author {_ACTOR}
    labels(first: 100) {{ nodes {{ name }} }}
    assignees(first: 100) {{ nodes {{ login }} }}
    {" ".join(map(_page_of, _LISTS))}
}}"""


def _in_repository(name: str, variables: str, fields: str) -> str:
    header = f"query {name}($owner: String!, $name: String!, {variables})"
    return f"{header} {{ repository(owner: $owner, name: $name) {{ id {fields} }} }}"


class IssueReader:
    def __init__(self, graph: Graph, slug: str) -> None:
        self._graph, self._slug = graph, slug

    def _ask(self, query: str, variables: Json) -> Json:
        owner, name = self._slug.split("/")
        return dict(self._graph.query(query, {"owner": owner, "name": name, **variables}, _harmless)["repository"])

    def issues(self, numbers: Sequence[int]) -> dict[int, Issue]:
        wanted = [number for number in dict.fromkeys(numbers) if 0 < number <= MAX_NUMBER]
        batches = (wanted[start : start + BATCH] for start in range(0, len(wanted), BATCH))
        return {issue.number: issue for batch in batches for issue in self._batch(batch)}

    def _batch(self, numbers: list[int]) -> Iterator[Issue]:
        named = {f"n{index}": number for index, number in enumerate(numbers)}
        variables = " ".join(f"${name}: Int!" for name in named)
        fields = " ".join(f"{name}: issue(number: ${name}) {{ ...whole }}" for name in named)
        repository = self._ask(_in_repository("Issues", variables, fields) + _WHOLE, named)
        for data in filter(None, map(repository.get, named)):
            lists = {name: self._entries(data["number"], name, data[name]) for name in _LISTS}
            yield _issue(data | lists, repository["id"])

    def comments(self, number: int) -> list[Comment]:
        """Of an issue or a pull request."""
        return list(map(_comment, self._entries(number, "comments", self._page(number, "comments", None))))

    def _entries(self, number: int, name: str, page: Json) -> list[Json]:
        entries: list[Json] = []
        for _ in range(MAX_PAGES):
            entries += filter(None, page["nodes"])
            if not page["pageInfo"]["hasNextPage"]:
                return entries
            page = self._page(number, name, page["pageInfo"]["endCursor"])
        raise ForgeError(f"#{number} has more than {MAX_PAGES} pages of history.")

    def _page(self, number: int, name: str, after: str | None) -> Json:
        owners = ("Issue", "PullRequest") if name == "comments" else ("Issue",)
        fields = " ".join(f"... on {owner} {{ {_page_of(name, '$after')} }}" for owner in owners)
        query = _in_repository(
            "Page", "$number: Int!, $after: String", f"thread: issueOrPullRequest(number: $number) {{ {fields} }}"
        )
        if not (thread := self._ask(query, {"number": number, "after": after})["thread"]):
            raise NotFound(f"{self._slug} has no #{number}.")
        return dict(thread[name])


def _harmless(error: Json) -> bool:
    """A number that names no issue, or a mention from a place that the token may not see."""
    kind, path = error.get("type"), error.get("path") or ()
    return (kind == "NOT_FOUND" and len(path) == 2) or (kind in ("NOT_FOUND", "FORBIDDEN") and "source" in path)


def _login(actor: Json | None) -> str:
    """GraphQL drops an app's `[bot]`, and an imported author's name is anyone's. Neither may pass for a user."""
    if not actor or actor["__typename"] == "Mannequin":
        return ""
    return f"{actor['login'].removesuffix('[bot]')}[bot]" if actor["__typename"] == "Bot" else str(actor["login"])


def _comment(data: Json) -> Comment:
    return Comment(str(data["fullDatabaseId"]), _login(data["author"]), data["body"], data["isMinimized"])


def _issue(data: Json, repository_id: str) -> Issue:
    def events(kind: str) -> list[Json]:
        return [event for event in data["timelineItems"] if event["__typename"] == kind]

    edits = [data["lastEditedAt"], *(event["createdAt"] for event in events("RenamedTitleEvent"))]
    mentions = filter(None, (event["source"] for event in events("CrossReferencedEvent")))
    claiming = [pull for pull in mentions if data["number"] in claimed_issues(f"{pull['title']}\n{pull['body']}")]
    open_pulls = {
        pull["number"]
        for pull in claiming + data["closedByPullRequestsReferences"]
        if pull["state"] == "OPEN" and pull["repository"]["id"] == repository_id
    }
    return Issue(
        number=data["number"],
        title=data["title"],
        body=data["body"],
        author=_login(data["author"]),
        url=data["url"],
        open=data["state"] == "OPEN",
        labels=tuple(label["name"] for label in data["labels"]["nodes"]),
        assignees=tuple(user["login"] for user in data["assignees"]["nodes"]),
        updated_at=datetime.fromisoformat(data["updatedAt"]),
        comment_count=len(data["comments"]),
        comments=tuple(map(_comment, data["comments"])),
        labellings=tuple(
            Labelling(event["label"]["name"], _login(event["actor"]), datetime.fromisoformat(event["createdAt"]))
            for event in events("LabeledEvent")
        ),
        edited_at=max(map(datetime.fromisoformat, filter(None, edits)), default=None),
        open_pulls=tuple(sorted(open_pulls)),
    )
