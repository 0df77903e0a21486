"""Gitea and Forgejo."""

from forge.gitea.adapter import Gitea

__all__ = ["Gitea"]
