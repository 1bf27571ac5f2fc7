import pytest

from tests.support.model_server import ModelServer
from wildgecu_tui.backends import registry


@pytest.fixture(autouse=True)
async def closed_backends():
    yield
    await registry.close()


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.close()
