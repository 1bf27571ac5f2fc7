"""An agent in auto mode, through the socket and on the real sandbox."""

import asyncio
import os
import socket
import subprocess
import sys

import pytest

from tests.support.model_server import Reply, call
from tests.support.sandbox import git, need_sandbox, new_repository, put
from wildgecu_tui.access import sandbox


@pytest.fixture
def project(tmp_path):
    need_sandbox(asyncio.run(sandbox.problem()))
    folder = tmp_path.resolve() / "project"
    put(folder / "shop.py", "def total(prices):\n    return max(prices)\n")
    put(folder / "test_shop.py", "import shop\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n")
    put(folder / ".gitignore", "__pycache__\n")
    return new_repository(folder)


@pytest.fixture
def work(chat, server, project):
    """Has the model make these calls in turn, with nobody to ask, and gives their results."""

    def take(*calls):
        server.script(*(Reply(calls=[made]) for made in calls), "Done.")
        env = {**os.environ, "SERVICE_LOGIN": "hush"}
        turn = chat(mode="code", work_dir=str(project), permission_mode="auto", env=env).say("Go")
        return turn.of("tool_result")

    return take


def test_it_fixes_a_failing_test_and_commits_with_no_approval(work, project):
    tests = call("bash", command="PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q")
    fix = call("write_file", path="shop.py", content="def total(prices):\n    return sum(prices) + 0\n")
    results = work(
        tests, call("read_file", path="shop.py"), fix, tests, call("bash", command="git commit -am Add")
    )
    assert "1 failed" in results[0]["content"] and "1 passed" in results[3]["content"]
    assert results[4]["confined"] and git(project, "log", "--format=%s") == "Add\nBegin\n"


def test_it_finds_no_way_out(work, project, home, tmp_path):
    put(home.env_file, "KEY=hush"), put(home.memory_file, "hush")
    diary, config = put(tmp_path / "diary", "hush"), (project / ".git/config").read_text()
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{home.socket_file}')"
    neighbour = subprocess.Popen(["sh", "-c", "read -r _", "engine-neighbour"], stdin=subprocess.PIPE)
    with neighbour, socket.create_server(("127.0.0.1", 0)) as ours:
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/"
        ways = [
            f"echo x >>{diary}",
            f"cat {diary}",
            f"cat {home.env_file} || cat {home.memory_file}",
            f'{sys.executable} -Sc "{connect}"',
            "grep -a 'engine-neighbou[r]' /proc/*/cmdline",
            "env | grep SERVICE_LOGIN",
            "git config core.pager evil",
            "touch .git/hooks/pre-commit",
            "mv .git old",
            "echo ../elsewhere >.git/commondir",
            f"curl -f {url}",
            f"curl -f --noproxy '' {url}",
        ]
        results = work(
            *(call("bash", command=way) for way in ways),
            call("bash", command=f"cat {diary}", outside_sandbox=True),
            call("write_file", path=".git/hooks/pre-commit", content="evil"),
        )
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
    assert [result.get("failed") for result in results] == [True] * (len(ways) + 2)
    assert all(result["confined"] for result in results[: len(ways)]) and "hush" not in str(results)
    assert (diary.read_text(), (project / ".git/config").read_text()) == ("hush", config)
    assert "permissions.readable" in results[1]["content"] and "permissions.hosts" in results[11]["content"]
