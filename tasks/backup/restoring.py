"""Fills an unused home and database from an archive, which is checked whole before either is touched."""

import json
import os
from pathlib import Path
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, connection
from django.db.migrations.loader import MigrationLoader

from forge import fence
from forge.git.mirror import Mirror
from forge.git.worktree import Worktree, remove
from tasks import home, schema
from tasks.backup import archive, tables
from tasks.backup.saving import KEPT
from tasks.engine import jobs
from tasks.models import AgentCall, Job
from tasks.preparing import preparing
from tasks.rules.errors import UsageError

_OURS = ("tasks_", "auth_", "django_")
# Any command fills these.
_FILLED_AT_ONCE = ("django_migrations", "django_content_type", "auth_permission")


def restore(source: IO[bytes]) -> dict[str, Any]:
    """Returns the manifest."""
    manifest: dict[str, Any] = {}
    staging, marker = home.root() / "restoring.d", home.restore_marker()
    target = "{HOST}:{PORT}/{NAME}".format(**connection.settings_dict)
    with preparing():  # which every other command waits for
        if not (marker.exists() and marker.read_text() == target):
            _require_unused()
        remove(staging)
        staging.mkdir(0o700)
        try:
            archive.unpack(source, staging, lambda found: manifest.update(_vetted(found)))
            fence.check()
            marker.write_text(target)
            _load_rows(staging, [tuple(name.split(".", 1)) for name in manifest["migrations"]])
            _move_files(staging / "home", manifest["home"])
            schema.migrate()
            _hand_back(json.loads((staging / archive.ENDING).read_bytes())["moving_jobs"])
            marker.unlink()
        finally:
            remove(staging)
    return manifest


def _require_unused() -> None:
    advice = "A restore never overwrites: stop the service, and give it"
    for name in KEPT:
        if (
            name not in ("secret-key", "home-id")
            and (path := home.root() / name).exists()
            and (path.is_file() or any(path.iterdir()))
        ):
            raise UsageError(f"{home.root()} is in use (it has {name}). {advice} a new SPAR_HOME.")
    with connection.cursor() as cursor:
        for name in connection.introspection.table_names(cursor):
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(name)} LIMIT 1")
            if not name.startswith(_OURS) or (cursor.fetchone() and name not in _FILLED_AT_ONCE):
                fresh = "a new SPAR_HOME" if connection.vendor == "sqlite" else "an empty database in DATABASE_URL"
                raise UsageError(f"The database is in use (it has data in {name}). {advice} {fresh}.")


def _vetted(manifest: dict[str, Any]) -> dict[str, Any]:
    newer = f"The archive is from a newer spar-web ({manifest.get('version')}). Upgrade spar-web, then restore it."
    if manifest["format"] > archive.FORMAT:
        raise UsageError(newer)
    kinds = {"migrations": list, "home": str, "taken_at": str}
    if not all(isinstance(manifest.get(key), kind) and manifest[key] for key, kind in kinds.items()):
        raise ValueError("its manifest is incomplete")
    if set(map(str, manifest["migrations"])) - {".".join(key) for key in MigrationLoader(None).graph.nodes}:
        raise UsageError(newer)
    return manifest


def _load_rows(staging: Path, migrations: list[schema.Migration]) -> None:
    """Into the tables as they were then, so that the usual migrations bring an older backup up to date."""
    with connection.schema_editor() as editor:
        for name in connection.introspection.table_names():
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(name)})
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA journal_mode=WAL")
    loader = MigrationLoader(None)
    history = list(dict.fromkeys(step for last in migrations for step in loader.graph.forwards_plan(last)))
    apps = tables.shaped_by(loader, history)

    def fill() -> None:
        for table in tables.kept(apps):
            with (staging / "database" / f"{table._meta.db_table}.jsonl").open("rb") as file:
                tables.load(table, file)

    try:
        schema.create(apps.get_models(), history, fill)
    except (FileNotFoundError, KeyError, TypeError, ValueError, ValidationError, DataError, IntegrityError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"The archive's rows do not fit this database ({cause}). Restore another.") from error
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")


def _move_files(unpacked: Path, old_home: str) -> None:
    for name in KEPT:
        fence.check()
        remove(home.root() / name)
        if (unpacked / name).exists():
            (unpacked / name).rename(home.root() / name)
    for borrowed in home.worktrees().glob("*/tree/.git/objects/info/alternates"):
        if borrowed.resolve() == borrowed and borrowed.is_file():  # an agent may have left a link there
            text = borrowed.read_bytes().replace(os.fsencode(f"{old_home}/"), os.fsencode(f"{home.root()}/"))
            borrowed.write_bytes(text)


def _hand_back(moving: list[int]) -> None:
    """The worktree of a job that was moving may be from a later moment than its rows, so its step starts over."""
    jobs.release(Job.objects.exclude(token=""))
    for job in Job.objects.select_related("item", "wave", "errand", "run").in_bulk(moving).values():
        if job.item:
            AgentCall.objects.filter(turn=f"{job.pk}.{job.turn}", outcome="answered").update(outcome="interrupted")
        path = home.mirror(job.run.repository_id)
        if subject := job.item or job.wave or job.errand:
            Worktree(Mirror.offline(path), home.worktree(subject.folder_name), "").touch()
