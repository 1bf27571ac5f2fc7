from contextlib import closing
from unittest.mock import AsyncMock

import pytest

from tests.onboarding.support import WEIGHTS
from tests.support.engine import running_engine
from tests.support.hub_server import HubServer
from wildgecu_tui.access import sandbox
from wildgecu_tui.backends.embedded.files import DEFAULT_MODEL
from wildgecu_tui.cli.link import Link


@pytest.fixture(autouse=True)
def sandbox_problem(monkeypatch):
    """What is offered must not depend on the machine. `sandbox_problem.return_value = ""` makes it work."""
    monkeypatch.setattr(sandbox, "problem", probe := AsyncMock(return_value="bubblewrap is missing."))
    return probe


@pytest.fixture
def new_home(empty_home):
    """No config yet, and an engine that is up."""
    with running_engine(empty_home):
        yield empty_home


@pytest.fixture
def ollama(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://").removesuffix("/v1"))
    return server


@pytest.fixture
def hub(monkeypatch):
    """It has the default model, as a file that is no real one."""
    with closing(HubServer()) as stand_in:
        stand_in.repos[DEFAULT_MODEL.partition(":")[0]] = {"model-Q4_K_M.gguf": WEIGHTS}
        monkeypatch.setenv("HF_ENDPOINT", stand_in.url)
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
        yield stand_in


@pytest.fixture
def link(home, engine):
    with Link(home) as opened:
        yield opened
