import asyncio

import pytest

from tests.support.sandbox import need_sandbox
from wildgecu_tui.access import sandbox


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path.resolve() / "project").mkdir()
    (folder / "notes.txt").write_text("one\ntwo\n")
    return folder


@pytest.fixture
def confined():
    need_sandbox(asyncio.run(sandbox.problem()))
