"""One-time sign-in links."""

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from sesame.utils import get_query_string

from spar_web.service.address import origin

SIGN_IN_PATH = "sign-in"
TERMS = f"works once, within {settings.SESAME_MAX_AGE // 60} minutes"


def sign_in_link() -> str:
    """Whoever can run a command in this home is its administrator. The account has no password."""
    defaults = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
    user, _ = User.objects.get_or_create(username="admin", defaults=defaults)
    return f"{origin()}/{SIGN_IN_PATH}{get_query_string(user)}"
