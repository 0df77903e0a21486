import pytest

from tests.delivery.story import Story, settings


@pytest.fixture
def story(service, agents):
    return lambda host, *args, **options: Story(host, service, agents, settings(*args, **options))
