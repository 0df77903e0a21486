"""Prepares a new or older SPAR_HOME, safely beside another process doing the same."""

import os
import secrets

import django
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from tasks import home
from tasks.rules.errors import UsageError

MIGRATION_LOCK = 0x73706172  # for PostgreSQL, which machines with different homes may share
_SCHEMES = {"DATABASE_URL": ("postgres://", "postgresql://"), "REDIS_URL": ("redis://", "rediss://", "redis+socket://")}


def prepare() -> None:
    _check_environment()
    try:
        home.root().mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(home.root() / "prepare.lock"):
            if not home.secret_key_file().exists():
                _create_secret_key()
            django.setup()
            _migrate()
    except OSError as error:
        raise UsageError(f"Cannot use {home.root()}: {error.strerror}. Set SPAR_HOME to a folder of yours.") from error
    except OperationalError as error:
        cause = str(error).strip().splitlines()[0]
        raise UsageError(f"Cannot open the database: {cause}. Check DATABASE_URL and SPAR_HOME.") from error


def _check_environment() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "spar_web.settings"
    os.environ["GIT_PYTHON_REFRESH"] = "quiet"  # a missing git is reported when it is needed, in one line
    from forge.git.command import forget_stray_variables

    forget_stray_variables()
    for name, schemes in _SCHEMES.items():
        if (url := os.environ.get(name, "").strip()) and not url.startswith(schemes):
            raise UsageError(f"{name} must start with {schemes[0]}. Unset it to use the built-in one.")


def _create_secret_key() -> None:
    home.root().chmod(0o700)  # the folder may have been there, empty and open to others
    draft = home.secret_key_file().with_suffix(".draft")
    draft.touch(0o600)
    draft.write_text(secrets.token_urlsafe(48))
    draft.rename(home.secret_key_file())


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if unknown := [key for key in loader.applied_migrations if key[0] == "tasks" and key not in loader.graph.nodes]:
        raise UsageError(f"This database belongs to a newer spar-web (it has {unknown[-1][1]}). Upgrade spar-web.")
    if executor.migration_plan(loader.graph.leaf_nodes()):
        with connection.cursor() as cursor:
            on_sqlite = connection.vendor == "sqlite"
            cursor.execute("PRAGMA journal_mode=WAL" if on_sqlite else f"SELECT pg_advisory_lock({MIGRATION_LOCK})")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        connection.close()
