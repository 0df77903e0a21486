"""`GET /healthz`. Anyone on the machine can ask, so it tells nothing but what is missing."""

from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest
from django.urls import URLPattern, path
from ninja import NinjaAPI, Schema, Status

from spar_web.bootstrap import require_broker
from tasks.engine.presence import service_workers
from tasks.rules.errors import UsageError

api = NinjaAPI(urls_namespace="health", openapi_url=None, docs_url=None)


class Health(Schema):
    ok: bool
    missing: str | None


def _missing() -> str | None:
    try:
        require_broker()
        return None if service_workers() else "worker"
    except UsageError:
        return "broker"
    except DatabaseError:
        return "database"


@api.api_operation(["GET", "HEAD"], "/healthz", response={200: Health, 503: Health})
def healthz(request: HttpRequest) -> Status[Health]:
    missing = _missing()
    return Status(503 if missing else 200, Health(ok=not missing, missing=missing))


def route() -> URLPattern:
    view = next(url.callback for url in api.urls[0] if isinstance(url, URLPattern) and url.name == "healthz")
    return path("healthz", login_not_required(view))
