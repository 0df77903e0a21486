"""Which workers are alive."""

import socket
from datetime import timedelta

from django.utils import timezone
from filelock import FileLock, Timeout

from tasks import home
from tasks.models import Worker

LEASE = timedelta(seconds=60)


def life_lock(name: str) -> FileLock:
    """A worker holds this for as long as it lives, so on its own machine its death is known at once."""
    return FileLock(home.worker_lock(name), timeout=0, thread_local=False)


def is_alive(worker: Worker) -> bool:
    if worker.seen_at < timezone.now() - LEASE:
        return False
    if worker.host != socket.gethostname():
        return True
    try:
        with life_lock(worker.name):
            return False
    except Timeout:
        return True


def service_workers() -> list[Worker]:
    """The live workers that take any run's jobs."""
    return [worker for worker in Worker.objects.filter(run=None) if is_alive(worker)]
