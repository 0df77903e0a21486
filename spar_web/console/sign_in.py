"""Signing in with a one-time link."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from sesame.views import LoginView

from spar_web.service.links import TERMS


@method_decorator(login_not_required, name="dispatch")
class SignIn(LoginView):  # type: ignore[misc]
    http_method_names = ("get",)  # a link checker's HEAD must not use the link up

    def login_success(self) -> HttpResponse:
        SessionStore.clear_expired()
        return redirect(self.get_success_url())

    def login_failed(self) -> HttpResponse:
        if self.request.user.is_authenticated:
            return redirect(self.get_success_url())
        refused = settings.SESAME_TOKEN_NAME in self.request.GET
        context = {"refused": refused, "terms": TERMS}
        return render(self.request, "console/sign_in.html", context, status=403 if refused else 200)
