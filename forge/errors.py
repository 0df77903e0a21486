"""The two ways that a forge says no: for good, or for now."""

from datetime import datetime
from typing import Literal

OutageKind = Literal["forge", "rate_limit", "login", "disk"]


class ForgeError(Exception):
    """A refusal that asking again will not cure."""


class Refused(ForgeError):
    """The server understood a request and turned it down."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NotFound(ForgeError):
    pass


class Outage(Exception):
    """Trouble that passes. A write that ends in one may or may not have landed."""

    def __init__(self, message: str, kind: OutageKind = "forge", retry_at: datetime | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_at = retry_at
