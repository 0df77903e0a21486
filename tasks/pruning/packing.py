"""Packs what items add to a mirror. At each fetch and push git goes through all refs, and loose ones are slow."""

import logging
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from forge.errors import ForgeError, Outage
from forge.git import upkeep
from forge.git.mirror import Mirror
from tasks import home
from tasks.background import one_at_a_time
from tasks.engine.app import app
from tasks.models import Job, Repository
from tasks.pruning.log import lock
from tasks.pruning.refs import ITEMS

log = logging.getLogger(__name__)

MOST_LOOSE_REFS = 32


@app.task(name="spar.pack")
@one_at_a_time
def pack_busy() -> None:
    for repository in Repository.objects.filter(pk__in=Job.objects.values("run__repository")):
        path = home.mirror(repository.pk)
        if _is_scattered(path):
            try:
                with suppress(Timeout), lock(repository).acquire(timeout=0):
                    upkeep.pack_recent(Mirror.offline(path))
            except (ForgeError, Outage, OSError) as error:
                log.warning("The mirror of %s will be packed later: %s", repository.name, error)


def _is_scattered(mirror: Path) -> bool:
    return len(list(mirror.glob(f"{ITEMS}*"))) > MOST_LOOSE_REFS
