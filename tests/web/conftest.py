import pytest
from django.contrib.auth.models import User
from django.test import Client


@pytest.fixture
def stranger(db):
    return Client(enforce_csrf_checks=True)


@pytest.fixture
def person(db):
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.create_user("admin"))
    return client
