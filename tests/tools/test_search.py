import asyncio
import os

import pytest

from wildgecu_tui.tools import search


@pytest.fixture
def repo(turn, user, put):
    folder = turn.permissions.workdir = user / "repo"
    put(folder / ".git/info/exclude", "scratch\n")
    put(folder / ".gitignore", "\ufeff*.log\r\n!keep.log\r\n/build/\r\n!\r\n[z-a]\r\n")
    put(folder / "src/.ignore", "made.py\n!own.log\n")
    names = "a.py a.log keep.log scratch .git/config build/x.py src/b.ts src/b.log src/own.log src/made.py"
    for name in (*names.split(), "src/build/c.py"):
        put(folder / name, "needle\n")
    return folder


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "[!.]*"}, "a.py keep.log src/b.ts src/own.log src/build/c.py"),
        ({"pattern": "src/**/*.{py,ts}"}, "src/b.ts src/build/c.py"),
        ({"pattern": "**/*.py"}, "a.py src/build/c.py"),
        ({"pattern": "~/repo/src/*.log"}, "src/own.log"),
        ({"pattern": "*", "path": "build"}, "build/x.py"),
    ],
)
async def test_files_are_found_by_glob_less_the_ignored_ones(turn, repo, arguments, found):
    assert (await turn.text("find_files", **arguments)).split() == found.split()


async def test_grep_honours_the_ignore_files_above_its_path(turn, repo):
    lines = await turn.text("grep", pattern="(?i)NEEDLE", path="src", glob="*.{log,ts}")
    assert lines == "src/b.ts:1:needle\nsrc/own.log:1:needle"


async def test_a_home_kept_in_git_does_not_hide_the_workspace(turn, put):
    put(turn.home.root / ".git/info/exclude", "**/workspace/*\n")
    put(turn.workdir / "a")
    assert await turn.text("find_files", pattern="*") == "a"


async def test_grep_passes_over_what_is_not_plain_text_and_shortens_long_lines(turn, put):
    turn.config.tools.grep.max_file_size_bytes = 5000
    os.mkfifo(turn.workdir / "pipe")
    (turn.workdir / "loop").symlink_to(".")
    put(turn.workdir / "binary", b"\0needle\n")
    put(turn.workdir / "large", "needle\n" * 1000)
    put(turn.workdir / "crlf", b"a\r\n\xe9 needle\r\n")
    put(turn.workdir / "long", "x" * 4000 + "needle")
    assert (await turn.text("grep", pattern="needle$")).split("\n") == [
        "crlf:2:\ufffd needle",
        f"long:1:…{'x' * 100}needle",
        "[Skipped 1 file over 5,000 bytes. Use bash for those.]",
    ]


async def test_grep_pages_its_results(turn, put):
    turn.config.tools.grep.max_results = 2
    put(turn.workdir / "f", "a\n" * 5)
    page = await turn.text("grep", pattern="a", path="f", offset=2)
    assert page == "f:3:a\nf:4:a\n[Cut: there is more. Go on with offset=4.]"


async def test_a_bad_pattern_or_path_is_explained(turn):
    assert "not a valid regular expression" in await turn.failure("grep", pattern="(")
    assert "does not exist" in await turn.failure("grep", pattern="a", path="missing")


async def test_a_catastrophic_pattern_is_stopped_and_gives_what_it_found(turn, put, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 1)
    put(turn.workdir / "1", "aaa")
    put(turn.workdir / "2", "a" * 100 + "!")
    first, notice = (await turn.text("grep", pattern="^(a+)+$")).split("\n")
    assert (first, "took too long" in notice) == ("1:1:aaa", True)


async def test_stopping_a_search_ends_its_process(turn, put, monkeypatch):
    started, create = asyncio.Future(), asyncio.create_subprocess_exec

    async def watched(*args, **options):
        started.set_result(await create(*args, **options))
        return started.result()

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    put(turn.workdir / "f", "a" * 100 + "!")
    call = asyncio.create_task(turn.call("grep", pattern="^(a+)+$"))
    process = await started
    call.cancel()
    await asyncio.wait([call])
    assert process.returncode == -9
