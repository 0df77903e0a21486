"""`login` and `doctor`."""

import click

COMMANDS: list[click.Command] = []
