"""`issue`."""

import click

from spar_web.cli.base import TAKES_PROSE, Number, prepared, printable

name_argument, number_argument = click.argument("name"), click.argument("number", type=Number())


@click.group()
def issue() -> None:
    """Keep the issues of a repository that has no code host."""


@issue.command(context_settings=TAKES_PROSE)
@name_argument
@click.argument("title")
@click.argument("body", default="")
@prepared
def add(name: str, title: str, body: str) -> None:
    """Add an issue, and print its number."""
    from tasks.operations import local_issues, repositories

    click.echo(local_issues.add(repositories.find(name), printable(title), printable(body)))


@issue.command("list")
@name_argument
@prepared
def list_(name: str) -> None:
    """List the open issues."""
    from tasks.operations import local_issues, repositories

    for found in local_issues.list_open(repositories.find(name)):
        click.echo(printable(f"#{found.number} {found.title}"))


@issue.command()
@name_argument
@number_argument
@prepared
def show(name: str, number: int) -> None:
    """Print an issue with its comments."""
    from tasks.operations import local_issues, repositories

    found = local_issues.read(repositories.find(name), number)
    heading = f"#{number} {found.title} ({'open' if found.open else 'closed'})"
    parts = [heading, found.body, *(f"Comment:\n{comment.body}" for comment in found.comments)]
    click.echo(printable("\n\n".join(filter(None, parts))))


@issue.command(context_settings=TAKES_PROSE)
@name_argument
@number_argument
@click.argument("text")
@prepared
def comment(name: str, number: int, text: str) -> None:
    """Comment on an issue. One that has ended is then judged anew."""
    from tasks.operations import local_issues, repositories

    local_issues.comment(repositories.find(name), number, printable(text))


def _state_command(verb: str, is_open: bool) -> None:
    @issue.command(verb, help=f"{verb.capitalize()} an issue.")
    @name_argument
    @number_argument
    @prepared
    def command(name: str, number: int) -> None:
        from tasks.operations import local_issues, repositories

        local_issues.set_open(repositories.find(name), number, is_open)


_state_command("close", False)
_state_command("reopen", True)

COMMANDS = [issue]
