import glob
from functools import lru_cache
from typing import Self

from django.db import connection, models
from django.db.models.functions import Lower
from django.utils import timezone

from forge.snapshots import Thread
from forge.source import FOLDER, Source
from tasks.models.limits import Limits
from tasks.rules.budget import FAILURES, in_force
from tasks.rules.config import Config, parse_config
from tasks.rules.policy import is_protected
from tasks.rules.tables import Budget

EVERYTHING_PAUSED = "Everything is paused. To go on: `spar-web unpause`."
_parsed = lru_cache(256)(parse_config)


class Repository(models.Model):
    name = models.CharField(max_length=100)
    forge = models.CharField(max_length=20)
    url = models.TextField(unique=True)
    # As in `Source`.
    found_by = models.TextField(blank=True, default="")
    ssh_base = models.TextField(blank=True, default="")
    site = models.TextField(blank=True, default="")
    token_env = models.CharField(max_length=200, blank=True)
    sealed_token = models.TextField(blank=True)  # a pasted token, encrypted; it wins over `token_env`
    config_text = models.TextField(blank=True)
    default_branch = models.TextField()
    ci_files = models.JSONField(default=list, blank=True)  # patterns, as the forge last gave them
    # The token's account, which is the commit author unless the configuration names one.
    login = models.TextField()
    author_name = models.TextField()
    author_email = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    paused_at = models.DateTimeField(null=True, blank=True)  # to learn whether work may start, ask `paused`
    being_removed = models.BooleanField(db_default=False, default=False)  # then it is paused for good
    failures = models.JSONField(default=list, blank=True)  # those in a row, as `engine.failures` keeps them
    raised = models.JSONField(default=dict, blank=True)  # see `rules.budget.Raised`
    pulls_counted_at = models.DateTimeField(null=True, blank=True)
    patrolled_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "repositories"
        constraints = [models.UniqueConstraint(Lower("name"), name="repository_name")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def at(cls, source: Source, **fields: str) -> Self:
        found = {"found_by": source.found_by, "ssh_base": source.ssh_base, "site": source.site}
        return cls(forge=source.kind, url=source.url, **found, **fields)

    def lock(self) -> None:
        """A transaction that changes the repository's work takes this first, so that no two deadlock or interleave."""
        if connection.features.has_select_for_update:  # SQLite has one writer anyway
            Repository.objects.select_for_update(no_key=True).values("pk").get(pk=self.pk)

    @property
    def source(self) -> Source:
        return Source(self.forge, self.url, self.found_by, self.ssh_base, self.site)

    @property
    def is_folder(self) -> bool:
        return self.forge == FOLDER

    @property
    def config(self) -> Config:
        return _parsed(self.config_text)

    @property
    def budget(self) -> Budget:
        """With what a person has raised for the day."""
        return in_force(self.config.budget, self.raised, timezone.now())

    @property
    def paused(self) -> str:
        """Why nothing starts here and how to go on, or nothing. The service's pause counts as its own."""
        if Limits.current().paused_at:
            return EVERYTHING_PAUSED
        if not self.paused_at:
            return ""
        if self.being_removed:
            return f"{self.name} is partly removed. To finish that: `spar-web repo remove {self.name}`."
        alert = self.alerts.filter(kind=FAILURES).first()
        return alert.text if alert else f"{self.name} is paused. To go on: `spar-web repo resume {self.name}`."

    def thread_named(self, number: int, sigil: str = "") -> Thread:
        """Where an issue and a pull request share the number, the bare number is the issue's."""
        row = self.issues.filter(number=number, sigil__startswith=sigil).order_by("thread").only("thread").first()
        return row.place if row else "pull" if sigil == "!" else "issue"

    def protects(self, branch: str) -> bool:
        """The base is protected whatever the list says: it changes only by merges."""
        listed = self.config.git.protected
        always = [self.base, *([self.default_branch] if listed is None else [])]
        return is_protected(branch, [*map(glob.escape, always), *(listed or ())])

    @property
    def base(self) -> str:
        return self.config.loop.base_branch or self.default_branch
