import asyncio
import os
import signal

import pytest

from wildgecu_tui.access import spawn


@pytest.fixture(autouse=True)
def approved(turn):
    turn.permissions.yes = True


@pytest.fixture
async def lifeline(turn, monkeypatch):
    """A pipe named `lifeline` in the working folder. It ends once all who hold it have."""
    monkeypatch.setattr(spawn, "_GRACE_SECONDS", 0.2)
    os.mkfifo(turn.workdir / "lifeline")
    reading = os.fdopen(os.open(turn.workdir / "lifeline", os.O_RDONLY | os.O_NONBLOCK))
    with (turn.workdir / "lifeline").open("w") as held:
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, reading)

        async def started():
            await reader.readline()
            held.close()

        reader.started = started
        yield reader
        transport.close()


async def test_a_command_runs_in_the_working_folder_with_only_the_given_environment(turn, monkeypatch):
    monkeypatch.setenv("ENGINE_KEY", "secret")
    turn.env["MINE"] = "yes"
    assert await turn.text("bash", command='pwd; echo "$MINE$ENGINE_KEY" >&2') == f"{turn.workdir}\nyes"


async def test_a_failure_gives_the_output_and_the_exit_code(turn):
    assert await turn.failure("bash", command="echo oops; exit 3") == "oops\n[Exit code 3.]"
    assert await turn.failure("bash", command="kill -9 $$") == "[Ended by signal 9.]"


async def test_output_is_plain_text(turn):
    assert await turn.text("bash", command=r"printf '\033[31mred\033[0m\r\n\377'") == "red\n\ufffd"


async def test_a_command_that_waits_for_input_gets_none(turn):
    assert await turn.text("bash", command="cat; read -r x || echo none") == "none"


async def test_long_output_keeps_its_start_and_its_end(turn):
    turn.config.tools.bash.head_bytes, turn.config.tools.bash.tail_bytes = 3, 7
    lines = (await turn.text("bash", command="seq 100000")).split("\n")
    assert lines == ["1", "2", "[Cut: 588,885 bytes. To see all, send the output to a file.]", "100000"]


async def test_endless_output_is_stopped(turn):
    text = await turn.failure("bash", command="yes")
    assert text.endswith("[Stopped after 100 MiB of output.]") and len(text) < 31_000


async def test_the_timeout_is_capped_by_the_config(turn):
    turn.config.tools.bash.max_timeout_seconds = 1
    assert "Timed out after 1 s" in await turn.failure("bash", command="sleep 600", timeout_seconds=500)


async def test_stopping_ends_children_that_ignore_signals_or_have_their_own_group(turn, lifeline):
    command = "exec 3>lifeline; set -m; (trap '' TERM; echo >&3; sleep 600) & sleep 600"
    call = asyncio.create_task(turn.call("bash", command=command))
    await lifeline.started()
    call.cancel()
    assert await lifeline.read() == b""
    await asyncio.wait([call])
    assert call.cancelled()


async def test_a_background_child_that_holds_the_output_is_stopped(turn, lifeline):
    text = await turn.text("bash", command="exec 3>lifeline; sleep 600 & echo >&3; echo done")
    assert text.startswith("done\n[Its background processes were stopped.")
    await lifeline.started()
    assert await lifeline.read() == b""


async def test_a_background_child_with_its_own_output_stays(turn):
    pid = int(await turn.text("bash", command="sleep 60 >log 2>&1 & echo $!"))
    assert os.getpgid(pid)
    os.kill(pid, signal.SIGKILL)


async def test_a_command_that_cannot_start_says_why(turn):
    assert "empty" in await turn.failure("bash", command=" ")
    assert "too long" in await turn.failure("bash", command="#" * 200_000)
    turn.workdir.rmdir()
    assert f"{turn.workdir}: No such file" in await turn.failure("bash", command="true")
