"""Django's settings. Importing them changes nothing on disk; `bootstrap.prepare` does that."""

import os
from typing import Any

import dj_database_url

from tasks import home

DEBUG = False
SECRET_KEY = home.secret_key_file().read_text().strip() if home.secret_key_file().exists() else ""
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "tasks"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_I18N = False
TIME_ZONE = "UTC"

_SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": home.database_file(),
    # A deferred transaction that turns into a write fails at once when another writer is busy.
    "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA synchronous=NORMAL"},
}
_database_url = os.environ.get("DATABASE_URL", "").strip()
DATABASES: dict[str, Any] = {"default": dj_database_url.parse(_database_url) if _database_url else _SQLITE}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
