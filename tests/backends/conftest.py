import os
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support import fake_claude, real
from tests.support.provider_server import ProviderServer
from wildgecu_tui.backends import registry


@pytest.fixture(autouse=True)
async def closed_backends():
    yield
    await registry.close()


@pytest.fixture
def providers():
    with closing(ProviderServer()) as scripted:
        yield scripted
    assert not scripted.rejected


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.real)])
def claude(request, providers, tmp_path):
    """The CLI's path, and a cleared environment in which it can reach only the stand-in."""
    folder = tmp_path / "claude-home"
    folder.mkdir()
    env = {
        "HOME": str(folder),
        "PATH": os.defpath,
        "ANTHROPIC_BASE_URL": providers.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    program = real.CLAUDE if request.param == "real" else fake_claude.install(folder)
    return SimpleNamespace(bin=program, env=env, entry={"bin": program, "api_key": "dummy"})
