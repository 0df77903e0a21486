"""What a step works with: its job's lease, its repository's tools, and the ways to move on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any, NewType

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from forge.git.mirror import Mirror
from forge.git.worktree import Worktree
from forge.protocol import Forge
from tasks import access, home
from tasks.agents import roster
from tasks.agents.cell import Cell
from tasks.engine import jobs
from tasks.engine.app import wake
from tasks.engine.presence import LEASE
from tasks.models import Item, Job, Wave
from tasks.rules.gate import Gate
from tasks.rules.secrets import Secrets
from tasks.rules.states import State, Wait
from tasks.rules.waiting import next_try

# Only the methods that move a job make one, so a step that forgets to move on does not type-check.
Moved = NewType("Moved", bool)
MOVED = Moved(True)


class LeaseLost(Exception):
    """The job was cancelled, or another worker has it."""


class Pause(Exception):
    """Raised from deep in a step that must wait, and then start over."""

    def __init__(self, wait: Wait, reason: str, until: datetime | None = None) -> None:
        super().__init__(reason)
        self.wait = wait
        self.until = until


class Work:
    def __init__(self, job: Job, stop: threading.Event) -> None:
        self.job = job
        self.stop = stop
        self.repository = job.run.repository

    @property
    def item(self) -> Item:
        assert self.job.item
        return self.job.item

    @property
    def wave(self) -> Wave:
        assert self.job.wave
        return self.job.wave

    @property
    def turn(self) -> str:
        """The same each time that this step is tried, and never again."""
        return f"{self.job.pk}.{self.job.turn}"

    @cached_property
    def forge(self) -> Forge:
        return access.forge_of(self.repository)

    @cached_property
    def mirror(self) -> Mirror:
        return access.mirror_of(self.repository, self.forge)

    @cached_property
    def seats(self) -> tuple[roster.Seat, roster.Seat]:
        return roster.seats(self.repository.config)

    @property
    def secrets(self) -> Secrets:
        return access.secrets_of(self.repository, self.seats)

    @property
    def gate(self) -> Gate:
        return Gate(self.repository.config.style, self.secrets)

    @property
    def worktree(self) -> Worktree:
        subject = self.job.item or self.wave
        return Worktree(self.mirror, home.worktree(subject.folder_name), subject.base_commit)

    @property
    def cell(self) -> Cell:
        return access.cell_for(self.repository, self.worktree, self.secrets, self.stop)

    def _held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, token=self.job.token)

    def confirm_lease(self) -> None:
        if not self._held().update(lease_until=timezone.now() + LEASE):
            raise LeaseLost

    @contextmanager
    def commit(self) -> Iterator[None]:
        """A transaction that only the lease's holder can open. Nothing slow belongs in it."""
        with transaction.atomic():
            self.confirm_lease()
            yield

    def show(self, state: State, reason: str, waits_for: str = "") -> None:
        """Saves the item, with whatever else the step has changed on it. Call it inside `commit`."""
        if item := self.job.item:
            item.state, item.reason, item.waits_for = state, reason, waits_for
            item.save()
        elif state == State.WAITING or not self.wave.jobs.filter(waits__gt=0).exclude(pk=self.job.pk).exists():
            # The wait of one of a wave's two judges is what its items show, whatever the other is doing.
            in_triage = self.wave.items.filter(ended_at=None, job=None)
            in_triage.update(state=state, reason=reason, waits_for=waits_for)

    def go(self, step: str, /, **args: Any) -> Moved:
        lane = jobs.STEPS[step].lane
        with self.commit():
            self.show(State.QUEUED, jobs.queued_reason(step))
            self._next_turn(step, args, timezone.now())
            wake(lane)
        return MOVED

    def _next_turn(self, step: str, args: dict[str, Any], due_at: datetime | None) -> None:
        lane, turn = jobs.STEPS[step].lane, self.job.turn + 1
        jobs.release(self._held(), step=step, lane=lane, args=args, turn=turn, due_at=due_at, waits=0, crashes=0)

    def wait(self, wait: Wait, reason: str, until: datetime | None = None) -> Moved:
        """Gives up the slot, and tries the same step again later."""
        with self.commit():
            if self.job.item and not self.job.waits:
                self.item.note(reason)
            self.show(State.WAITING, reason, wait)
            due_at = next_try(wait, self.job.waits, timezone.now(), until)
            jobs.release(self._held(), due_at=due_at, waits=self.job.waits + 1)
        return MOVED

    def wait_for_person(self, wait: Wait, reason: str, step: str, /, **args: Any) -> Moved:
        """`step` runs once a person has acted."""
        with self.commit():
            self.item.note(reason)
            self.show(State.WAITING, reason, wait)
            self._next_turn(step, args, None)
        return MOVED

    def finish(self, state: State, reason: str, comment: str = "") -> Moved:
        """Ends the item by way of the control lane. `comment` goes on its pull request, or else on its issue."""
        return self.say_then(comment, "finish", state=state, reason=reason)

    def say_then(self, comment: str, step: str, /, **args: Any) -> Moved:
        return self.go("comment", body=comment, then=step, args=args) if comment else self.go(step, **args)

    def end(self, state: State, reason: str) -> Moved:
        with self.commit():
            self.item.end(state, reason)
            return self.leave()

    def leave(self) -> Moved:
        """This job has no next step."""
        self._held().delete()
        return MOVED

    def command(self, verb: str) -> str:
        """What a person would type to act on this item."""
        return f"spar-web {verb} {self.repository.name} {self.item.issue.number}"
