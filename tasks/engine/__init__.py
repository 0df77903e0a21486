"""Scheduling. The database owns the work; a Celery message only says that there may be some."""
