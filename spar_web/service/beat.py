"""Celery beat."""

import threading

from celery.beat import Scheduler, Service

from tasks.engine.app import app


def start() -> threading.Thread:
    """Ticks until the process ends. The schedule is fixed, so it needs no file to remember it in."""
    service = Service(app, scheduler_cls=Scheduler)
    thread = threading.Thread(target=service.start, daemon=True)
    thread.start()
    return thread
