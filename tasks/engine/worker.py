"""A worker: a Celery thread pool for its crew, and the threads that keep its leases and find it work."""

import ctypes
import logging
import platform
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import Self

from celery.worker import state as celery_state
from django.db import Error as DatabaseError
from django.db import connection
from kombu.exceptions import OperationalError

from tasks.agents.wardens import Leases
from tasks.engine import fitness
from tasks.engine.app import BEAT_SECONDS, Local, app, queue_name
from tasks.engine.crew import Crew
from tasks.engine.heartbeat import Heartbeat
from tasks.engine.life import Continuity, living
from tasks.engine.patrol import patrol
from tasks.engine.presence import LEASE
from tasks.engine.sweeper import free_lost_leases, remove_stray_lock_files
from tasks.hooks import heeding
from tasks.models import Lane, Run, Worker
from tasks.outages import database
from tasks.pruning.packing import pack_busy
from tasks.rules.schedules import Kind
from tasks.telling.courier import Courier

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5
M_ARENA_MAX = -8
STOP_SECONDS = 20
# After an outage or a sleep, the other workers have this long to renew their leases too.
LISTEN_SECONDS = min(5, LEASE.total_seconds() / 2)
# One each to sweep, patrol, watch, prune, pack, tally and turn wake-ups away, and one for each that runs one at a time.
SPARE_THREADS = 7 + len(Kind) + heeding.THREADS


def _share_one_heap() -> None:
    """Each thread's own heap would stay as large as its largest job made it, and Python runs one at a time anyway."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


class LocalWorker:
    """Works while its `with` block is open. With a `run`, it touches that run's items only."""

    def __init__(self, slots: int | None = None, command_slots: int | None = None, run: Run | None = None) -> None:
        self.name = uuid.uuid4().hex
        self._run = run
        self._crew = Crew(self.name, slots, command_slots, run)
        self._heartbeat = Heartbeat(self.name, self._crew, run)
        self._stopping = threading.Event()
        self._life = ExitStack()
        self._courier = Courier(self.name, run)
        self._threads: list[threading.Thread] = []
        self._looked_round = time.monotonic()

    def __enter__(self) -> Self:
        fitness.require_shared_disk()
        fitness.allow_open_files(threads := sum(self._crew.caps.values()) + SPARE_THREADS)
        _share_one_heap()
        remove_stray_lock_files()
        self._life.enter_context(living(self.name))
        Continuity.count_anew()
        self._heartbeat.beat()
        if not self._run:
            fitness.offer_to_try()
        Local.name = self.name
        Local.drain, Local.queue_suffix = self._crew.drain, f"-{self.name}" if self._run else ""
        celery_state.should_stop = None
        controller = app.WorkController(
            hostname=f"{self.name}@{socket.gethostname()}",
            pool_cls="threads",
            concurrency=threads,
            queues=[queue_name(lane) for lane in Lane],
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
            use_eventloop=False,
        )
        # Apart, so that a broker that hangs delays no renewal and no cancel.
        rounds = (self._heartbeat.beat, "The database"), (self._find_work, "The database or the broker")
        self._threads = [
            threading.Thread(target=controller.start, daemon=True),
            *(threading.Thread(target=self._repeat, args=args, daemon=True) for args in rounds),
        ]
        for thread in self._threads:
            thread.start()
        self._courier.start()
        return self

    @property
    def healthy(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    @property
    def running_steps(self) -> int:
        return len(self._crew.held)

    def close(self) -> None:
        """It takes no further step. Those that are running go on, under their leases."""
        Leases.ending.set()
        self._crew.close()
        self._heartbeat.is_leaving = True
        celery_state.should_stop = 0  # type: ignore[assignment]

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        """Ends the running agents, lets short steps finish, and hands back every job."""
        self.close()
        self._crew.stop_steps()
        deadline = time.monotonic() + STOP_SECONDS
        while self._crew.held and time.monotonic() < deadline:
            time.sleep(0.01)
        self._courier.stop()
        self._stopping.set()
        self._threads[1].join(STOP_SECONDS)
        self._threads[2].join(1)
        if not self._crew.held:  # otherwise the jobs stay its own until the process is gone
            with suppress(DatabaseError):  # then its lock file stays, and shows that it has ended
                self._heartbeat.end()
                Worker.objects.filter(name=self.name).delete()
                self._life.close()
        if self._run:
            with suppress(OperationalError, OSError), app.connection_for_write() as broker:
                for lane in Lane:
                    broker.default_channel.queue_delete(queue_name(lane))  # type: ignore[attr-defined]
        Local.drain, Local.queue_suffix = None, ""
        Leases.ending.clear()
        database.fold_log()

    def _repeat(self, round_: Callable[[], None], needs: str) -> None:
        failing = False
        while not self._stopping.is_set():
            try:
                round_()
                failing = False
            except (DatabaseError, OperationalError, OSError) as error:
                if not failing:
                    log.warning("%s is not answering (%s). Work goes on once it is.", needs, error)
                failing = True
                connection.close()
            self._stopping.wait(HEARTBEAT_SECONDS)
        connection.close()

    def _find_work(self) -> None:
        free_lost_leases(of_the_silent=Continuity.has_lasted(LISTEN_SECONDS))
        if self._heartbeat.is_leaving:
            return
        if time.monotonic() - self._looked_round > BEAT_SECONDS:
            self._looked_round = time.monotonic()
            fitness.review(self.name)
            if self.running_steps:
                pack_busy.apply_async(queue=queue_name(Lane.CONTROL))
            if self._run:  # it has no beat
                patrol.apply_async((self._run.pk,), queue=queue_name(Lane.CONTROL))
        self._crew.wake_due_jobs()
        if not self._run and heeding.due().exists():
            heeding.heed.delay()
