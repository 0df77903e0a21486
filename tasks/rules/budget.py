"""Ceilings on what agents may spend."""

from dataclasses import dataclass

from tasks.rules.config import Budget


@dataclass(frozen=True)
class Spend:
    calls: int
    seconds: float
    usd: float


def _reached(*ceilings: tuple[str, float, float]) -> str:
    return next((f"budget.{key} ({ceiling:g})" for key, spent, ceiling in ceilings if spent >= ceiling), "")


def item_ceiling(spend: Spend, budget: Budget, allowances: int) -> str:
    """The ceiling that one more call would pass, or nothing. Each approval by a person adds an allowance."""
    return _reached(
        ("item_calls", spend.calls, budget.item_calls * allowances),
        ("item_hours", spend.seconds / 3600, budget.item_hours * allowances),
        ("item_usd", spend.usd, budget.item_usd * allowances),
    )


def day_ceiling(spend: Spend, budget: Budget) -> str:
    return _reached(("day_calls", spend.calls, budget.day_calls), ("day_usd", spend.usd, budget.day_usd))
