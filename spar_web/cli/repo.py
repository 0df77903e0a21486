"""`repo`."""

from pathlib import Path

import click

from spar_web.cli.base import prepared, printable, say

config_file = click.Path(path_type=Path, dir_okay=False)


@click.group()
def repo() -> None:
    """Add, list, configure, pause and remove repositories."""


@repo.command()
@click.argument("source")
@click.option("--name", default="", help="What to call it.  [default: the repository's own name]")
@click.option(
    "--forge", metavar="github|gitlab|gitea|local", help="For a self-hosted server that git.forges does not name."
)
@click.option("--token-env", default="", metavar="VAR", help="The environment variable that holds the forge token.")
@click.option("--config", type=config_file, help="A TOML configuration, such as an existing spar.toml.")
@prepared
def add(source: str, name: str, forge: str | None, token_env: str, config: Path | None) -> None:
    """Add SOURCE: a clone URL, owner/name on GitHub, or a folder."""
    from forge.source import kind_named
    from tasks import accounts
    from tasks.files import read_text
    from tasks.operations import repositories

    text = read_text(config) if config else ""
    kind = forge and kind_named(forge)
    added = repositories.add(source, name=name, forge=kind, token_env=token_env.strip(), config=text)
    say(f"Added {added.name}: {' and '.join(added.config.pair)} will work on {added.url}, from {added.base}.")
    for subject, line in accounts.connection(added).lines().items() if not added.is_folder else ():
        say(f"  {subject.capitalize() + ':':11}{line}")
    say(f"Next: `spar-web doctor {added.name}`, then `spar-web run {added.name}`.")


@repo.command("list")
@prepared
def list_() -> None:
    """List the repositories."""
    from tasks.models import Repository

    rows = list(Repository.objects.order_by("name"))
    width = max((len(row.name) for row in rows), default=0)
    for row in rows:
        click.echo(printable(f"{row.name:{width}}  {row.forge:6}  {row.url}{'  (paused)' if row.paused_at else ''}"))
    if not rows:
        say("There are none yet. Add one with `spar-web repo add`.")


@repo.command()
@click.argument("name")
@click.argument("file", type=config_file, required=False)
@click.option("--config", "option", type=config_file, help="The same as FILE.")
@click.option("--edit", is_flag=True, help="Open the configuration in your editor.")
@prepared
def config(name: str, file: Path | None, option: Path | None, edit: bool) -> None:
    """Print a repository's configuration, or replace it with FILE."""
    from tasks.files import read_text
    from tasks.operations import repositories
    from tasks.rules.errors import UsageError

    repository = repositories.find(name)
    if path := file or option:
        repositories.configure(repository, read_text(path))
    elif edit:
        text: str | None
        text, version = repositories.configuration(repository)
        while True:
            if (text := click.edit(text, extension=".toml")) is None:
                return say("Nothing was changed.")
            try:
                repositories.configure(repository, text, version=version)
                break
            except repositories.ChangedMeanwhile as error:
                version = repositories.configuration(repositories.find(name))[1]
                question = "Edit yours again, to replace theirs?"
                click.confirm(f"{error} {question}", default=False, abort=True, err=True)
            except UsageError as error:
                click.confirm(f"{printable(str(error))} Edit it again?", default=True, abort=True, err=True)
    else:
        return click.echo(repository.config_text, nl=False)
    return say(f"Saved. It applies to {repository.name} from each item's next step.")


@repo.command()
@click.argument("name")
@prepared
def pause(name: str) -> None:
    """Start no more steps in a repository. Those under way finish."""
    from tasks.operations import repositories

    repositories.set_paused(repository := repositories.find(name), True)
    say(f"Paused {repository.name}. Steps under way finish. To go on: `spar-web repo resume {repository.name}`.")


@repo.command()
@click.argument("name")
@prepared
def resume(name: str) -> None:
    """Let a paused repository's work go on."""
    from tasks.operations import repositories

    repositories.set_paused(repository := repositories.find(name), False)
    say(f"Resumed {repository.name}. {repository.paused}".strip())


@repo.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
@prepared
def remove(name: str, yes: bool) -> None:
    """Forget a repository. Nothing on its forge changes."""
    from tasks.operations import removal, repositories

    repository = repositories.find(name)
    if (losses := repositories.losses(repository)) and not yes:
        click.confirm(f"This deletes {losses} for good (--yes skips this question). Go on?", abort=True, err=True)
    removal.remove(repository)
    say(f"Removed {repository.name}.")


COMMANDS = [repo]
