import asyncio
import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import msgspec
import pytest

from wildgecu_tui.home.diff import diff
from wildgecu_tui.tools.output import MAX_CHARS
from wildgecu_tui.tools.registry import TOOLS


def test_the_specs_stay_small():
    specs = [
        {"name": t.spec.name, "description": t.spec.description, "parameters": t.spec.parameters}
        for t in TOOLS
    ]
    assert len(msgspec.json.encode([{"type": "function", "function": spec} for spec in specs])) < 3500


def test_no_heavy_library_loads_until_it_is_needed():
    script = (
        "import asyncio, sys; from wildgecu_tui.tools import mcp, registry;"
        "assert asyncio.run(mcp.McpServers().tools(mcp.Config(), {}, print)) == []; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"mcp", "httpx", "ddgs", "bs4", "pathspec", "ruamel.yaml"} & set(loaded.split())


async def test_the_time_comes_with_its_offset(turn):
    told = datetime.fromisoformat((await turn.text("get_current_time")).split()[1])
    assert abs((datetime.now(UTC) - told).total_seconds()) < 120


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "a\nb\ncaf\ufffd\n"),
        ({"offset": 0, "limit": 3}, "a\nb\ncaf\ufffd\n"),
        ({"offset": 2, "limit": 1}, "b\n[Cut: there is more. Go on with offset=3.]"),
        ({"offset": 4}, "[The file ends before this point.]"),
    ],
)
async def test_a_file_is_read_as_plain_text(turn, put, arguments, expected):
    put(turn.workdir / "f", b"\xef\xbb\xbfa\r\nb\r\ncaf\xe9\r\n")
    assert await turn.text("read_file", path="f", **arguments) == expected


@pytest.mark.parametrize("arguments", [{}, {"path": ["f"]}, {"path": "f", "bogus": 1}])
async def test_bad_arguments_are_answered_with_the_right_ones(turn, arguments):
    assert "read_file(path, offset?" in await turn.failure("read_file", **arguments)


async def test_following_the_notices_reads_a_long_file_whole(turn, put):
    content = "".join(f"line {n}\n" for n in range(30_000)) + "x" * 100_000 + "\nend"
    put(turn.workdir / "f", content)
    seen, arguments = "", {}
    while True:
        page = await turn.text("read_file", path="f", **arguments)
        assert len(page) < MAX_CHARS + 100
        text, cut, notice = page.partition("[Cut")
        seen += text.removesuffix("\n") if "column" in notice else text
        if not cut:
            break
        arguments = dict(re.findall(r"(\w+)=(\d+)", notice))
    assert seen == content


async def test_what_is_not_a_text_file_says_what_it_is(turn, put):
    turn.permissions.yes = True
    os.mkfifo(turn.workdir / "pipe")
    os.truncate(put(turn.workdir / "huge", "text\n" * 20_000), 2**33)
    put(turn.workdir / "image", b"\x89PNG\0")
    for path, words in {
        "pipe": "a pipe",
        "/dev/zero": "a device",
        "image": "binary",
        ".": "a folder",
    }.items():
        assert words in await turn.failure("read_file", path=path)
        assert words in await turn.failure("edit_file", path=path, old_string="a", new_string="b")
    assert "a pipe" in await turn.failure("write_file", path="pipe", content="x")
    assert "No such file" in await turn.failure("read_file", path="missing")
    assert "NUL" in await turn.failure("read_file", path="a\0b")
    assert "too long" in await turn.failure("read_file", path="a" * 5000)
    assert "offset=2001" in await turn.text("read_file", path="huge")
    assert "over 10 MiB" in await turn.failure("edit_file", path="huge", old_string="a", new_string="b")


async def test_a_folder_is_listed_in_pages(turn, put):
    assert await turn.text("list_dir") == "[The folder is empty.]"
    for n in range(500):
        put(turn.workdir / f"{n:03}")
    (turn.workdir / "sub").mkdir()
    (turn.workdir / "to").symlink_to("sub")
    assert (await turn.text("list_dir")).endswith("499\n[Cut: there is more. Go on with offset=500.]")
    assert await turn.text("list_dir", offset=500) == "sub/\nto (link)"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc", "b", "x\ny", b"a\nx\ny\nc"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb", "a\nx\nb", b"\xef\xbb\xbfa\r\nx\r\nb\r\n"),
        (b"a\r\nb\r\n", "b", "x\r\ny\nz", b"a\r\nx\r\ny\r\nz\r\n"),
        (b"a\nb\nc\r\nd\n", "c\nd", "x\ny", b"a\nb\nx\r\ny\n"),
        (b"caf\xe9 a.*\n", "a.*", "\\1", b"caf\xe9 \\1\n"),
    ],
)
async def test_an_edit_changes_only_what_it_names(turn, put, before, old, new, after):
    path = put(turn.workdir / "f", before)
    path.chmod(0o750)
    result = await turn.call("edit_file", path="f", old_string=old, new_string=new)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o750)
    assert "\n+" in result.diff.partition("@@")[2] and result.diff.encode()


async def test_a_rewrite_keeps_the_bom_and_the_line_ends(turn, put):
    path = put(turn.workdir / "f", b"\xef\xbb\xbfa\r\n")
    await turn.text("write_file", path="f", content="b\nc\n")
    assert path.read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


async def test_an_edit_must_name_one_place_or_all(turn, put):
    path = put(turn.workdir / "f", "a a")
    assert "not in the file" in await turn.failure("edit_file", path="f", old_string="z", new_string="b")
    assert "2 times" in await turn.failure("edit_file", path="f", old_string="a", new_string="b")
    await turn.text("edit_file", path="f", old_string="a", new_string="b", replace_all=True)
    assert path.read_text() == "b b"


async def test_parallel_edits_to_one_file_apply_in_order(turn, put):
    path = put(turn.workdir / "f", "0")
    await asyncio.gather(
        *(turn.text("edit_file", path="f", old_string=f"{n}", new_string=f"{n + 1}") for n in range(9))
    )
    assert path.read_text() == "9"


@pytest.mark.parametrize("existed", [True, False])
async def test_a_file_that_changed_while_the_approval_waited_is_left_alone(turn, user, put, existed):
    if existed:
        put(user / "f", "old")
    turn.answer("once", lambda: put(user / "f", "the user's"))
    assert "changed while" in await turn.failure("write_file", path="~/f", content="new")
    assert (user / "f").read_text() == "the user's"


async def test_an_open_approval_holds_up_no_other_session(turn, user):
    asked = asyncio.Event()

    async def away(approval):
        asked.set()
        await asyncio.Future()

    job = replace(turn, permissions=replace(turn.permissions, yes=True))
    turn.permissions.approver = away
    waiting = asyncio.create_task(turn.call("write_file", path="~/f", content="chat"))
    await asked.wait()
    await job.text("write_file", path="~/f", content="job")
    waiting.cancel()
    assert (user / "f").read_text() == "job"


def test_a_diff_deep_in_a_long_file_has_the_right_line_numbers():
    before = "x\n" * 50_000 + "old\n" + "x\n" * 50_000
    lines = diff("f", before, before.replace("old", "new")).splitlines()
    assert lines[2:] == ["@@ -49998,7 +49998,7 @@", *[" x"] * 3, "-old", "+new", *[" x"] * 3]
