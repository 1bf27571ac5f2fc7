import pytest

from tests.support.sandbox import Box, need_sandbox
from wildgecu_tui.access import sandbox


@pytest.fixture
async def box():
    need_sandbox(await sandbox.problem())
    return Box()
