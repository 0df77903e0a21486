"""GitHub and GitHub Enterprise."""

from forge.github.adapter import GitHub

__all__ = ["GitHub"]
