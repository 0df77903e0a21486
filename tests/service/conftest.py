import pytest

from tests.support.servers import Postgres, Redis


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def on_servers(service, postgres, redis):
    """Points the service at Redis and a new PostgreSQL database."""
    service.env |= {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
    (service.home / "spar.sqlite3").unlink()
