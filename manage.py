#!/usr/bin/env python
"""Offers spar-web's commands, and Django's own."""

from spar_web.cli import manage

if __name__ == "__main__":
    manage()
