"""Drawing, scrolling and copying."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.database import store_chat
from tests.support.driving import click_on, open_app, say, screen_text, see, see_no, wait_for, write
from wildgecu_tui.protocol.events import Chunk, Error, Notice, Reasoning, ToolCall, ToolResult, TurnStarted
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.tui.chat.timeline import Timeline
from wildgecu_tui.tui.drawing import markdown
from wildgecu_tui.tui.drawing.diff import diff_blocks
from wildgecu_tui.tui.drawing.lines import fold, plain, wrap

NASTY = "[/ [bold \x1b[2J\x1b]0;title\x07end"
PIECES = [
    "```",
    "~~~",
    "py",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "    ",
    "|a|b|\n|-|-|\n",
    "**",
    "`",
    "\t",
]
PIECES += ["word ", "x" * 50, "漢字", "[x](y)", "- [x] ", "&#x202e;", "\r\n", NASTY]


def rows(blocks, width=60):
    return [line.content.plain.rstrip() for block in blocks for line in block.lines(width)]


def drawn(*chunks, width=60):
    return rows(Timeline(map(Chunk, chunks)).blocks, width)[1:]


def test_markdown_is_drawn_without_its_marks():
    source = "# Plan\n\nUse **uv** or [pip](https://pip.example).\n\n1. one\n\n1. two\n   - [x] done\n\n"
    source += "| a | n |\n|---|--:|\n| xyz | 10 |\n\n> so\n\n```py\nx = 1\n\n\ty\n```\nList<int>"
    assert drawn(source) == [
        *("Plan", "", "Use uv or pip (https://pip.example).", "", "1. one", "2. two", "   ✓ done", ""),
        *("a      n", "───   ──", "xyz   10", "", "│ so", "", " x = 1", "", "     y", "", "List<int>"),
    ]


def test_long_code_and_long_lists_are_cut_into_blocks_without_a_seam():
    code = [f"line{n}" if n % 7 else "" for n in range(1, 300)]
    source = "```py\n" + "\n".join(code) + "\n```\n" + "".join(f"{n}. item\n" for n in range(1, 100))
    assert max(len(block.rows) for block in Timeline([Chunk(source)]).blocks) < 60
    assert [row.strip() for row in drawn(source)] == [*code, "", *(f"{n}. item" for n in range(1, 100))]


def test_a_long_table_repeats_its_header_and_markdown_too_deep_to_parse_stays_text():
    table = drawn("| n |\n|---|\n" + "".join(f"| {n} |\n" for n in range(200)))
    assert [row for row in table if row.isdigit()] == [str(n) for n in range(200)]
    assert table.count("n") == 2
    assert "".join(drawn("*a " * 1000 + "b* " * 1000)).count("b*") == 1000


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(1, 9), st.integers(30, 70))
def test_any_text_looks_the_same_however_it_is_streamed_and_holds_no_control_character(text, size, width):
    timeline = Timeline()
    for start in range(0, len(text), size):
        timeline.apply(Chunk(text[start : start + size]))
        if start % 3 == 0:
            rows(timeline.blocks, width)
    shown = rows(timeline.blocks, width)
    assert shown[1:] == drawn(text, width=width)
    assert all(row.isprintable() for row in shown)


def test_a_diff_is_numbered_and_a_removed_comment_is_no_header():
    diff = "--- a.sql\n+++ a.sql\n@@ -9,2 +9,2 @@\n keep\n--- old\n+++ new\n@@ -20 +20 @@\n-a\x1b\n"
    assert rows(diff_blocks(diff)) == [
        "  9   keep",
        " 10 - -- old",
        " 10 + ++ new",
        "      ⋯",
        r" 20 - a\x1b",
    ]


async def test_markup_and_escape_sequences_are_shown_as_text_everywhere(home):
    events = [
        TurnStarted(NASTY, [NASTY]),
        Reasoning(NASTY),
        Chunk(NASTY),
        ToolCall(NASTY, NASTY, "main", "1"),
    ]
    events += [ToolResult("1", NASTY, failed=True), Notice(NASTY), Error(NASTY, "error")]
    async with open_app(home, offline=True) as pilot:
        for event in events:
            pilot.app.tab.pane.conversation.receive(event)
        pilot.app.notify(NASTY)
        await see(pilot, "Retry")
        # The toast alone can show the text before the transcript does, so this waits for all nine.
        await wait_for(pilot, lambda: screen_text(pilot.app).count("[/ [bold end") >= 9)
        assert "\x1b" not in await see(pilot, "▌ [/ [bold end")


async def test_a_long_session_opens_on_its_end_and_loads_the_rest_on_the_way_up(home, db, monkeypatch):
    store_chat(db, "main", *(f"message {n}." for n in range(10_000)))
    sources, draw = [], markdown.draw_markdown
    monkeypatch.setattr(markdown, "draw_markdown", lambda *args: sources.append(args[0]) or draw(*args))
    async with open_app(home, offline=True) as pilot:
        await see(pilot, "message 9999.")
        assert len(pilot.app.tab.pane.transcript.blocks) == 50
        assert len(set(sources)) < 20

        def shown():
            return set(map(int, re.findall(r"message (\d+)\.", screen_text(pilot.app))))

        seen = shown()
        for _ in range(10):
            await pilot.press("pageup")
            seen |= await wait_for(pilot, lambda: min(now := shown()) < min(seen) and now)  # noqa: B023
        assert seen == set(range(min(seen), 10_000))
        assert min(seen) < 9890
        await pilot.press("ctrl+end")
        await see(pilot, "message 9999.")


@pytest.mark.parametrize("place", [30, 170, 199])
async def test_a_search_opens_its_session_at_the_match(home, db, place):
    turns = [f"A gecko at {n}\n\nMore." if n == place else f"Line {n}\n\nMore." for n in range(200)]
    store_chat(db, "main", *turns)
    store_chat(db, "main", "The latest")
    async with open_app(home, offline=True) as pilot:
        await pilot.press("ctrl+r")
        await see(pilot, "Sessions of main")
        await say(pilot, "gecko")
        await see_no(pilot, "Sessions of main")
        await see(pilot, f"A gecko at {place}")
        await wait_for(pilot, lambda: ("More below" in screen_text(pilot.app)) == (place < 199))
        if place < 199:
            await click_on(pilot, "More below")
            await see(pilot, "Line 199")


async def test_a_page_never_begins_between_a_call_and_its_result(home, db):
    calls = [Call(f"c{n}", "grep", f'{{"pattern": "p{n}"}}') for n in range(60)]
    results = [Message("tool", "found", call_id=call.id) for call in calls]
    store_chat(db, "main", "search", Message("assistant", calls=calls), *results)
    async with open_app(home, offline=True) as pilot:
        await see(pilot, "✓ grep  p59")


async def test_the_view_follows_the_reply_until_the_user_scrolls_up(home):
    home.create_agent("coder", "You code.")
    async with open_app(home, offline=True) as pilot:
        receive = pilot.app.tab.pane.conversation.receive
        receive(Chunk("".join(f"Part {n}.\n\n" for n in range(60))))
        await see(pilot, "Part 59.")
        await pilot.press("pageup")
        before = await see(pilot, "More below")
        receive(Chunk("The end."))
        await pilot.press("ctrl+down")
        await see(pilot, "Message coder")
        await pilot.press("ctrl+up")
        await see(pilot, "Message main")
        assert [
            n for n in range(60) if (f"Part {n}." in before) != (f"Part {n}." in screen_text(pilot.app))
        ] == []
        await pilot.press("pagedown", "pagedown")
        receive(Chunk("\n\nAnd more."))
        assert "More below" not in await see(pilot, "And more.")


async def test_a_tool_line_opens_by_click_or_key_and_a_failed_one_opens_itself(home, db):
    calls = [Call("1", "read_file", '{"path": "a.txt"}'), Call("2", "bash", '{"command": "make"}')]
    output = "\n".join(f"output {n}." for n in range(20))
    results = [
        Message("tool", "the contents", call_id="1"),
        Message("tool", output, call_id="2", failed=True),
    ]
    store_chat(db, "main", "go", Message("assistant", calls=calls, reasoning="At first\nAt last"), *results)
    async with open_app(home, size=(100, 50), offline=True) as pilot:
        text = await see(pilot, "✓ read_file  a.txt", "✗ bash  make", "12 more lines", "output 19.")
        assert "the contents" not in text
        assert "At first" not in text
        await click_on(pilot, "read_file")
        await see(pilot, "the contents")
        await click_on(pilot, "12 more lines")
        await see(pilot, "output 0.")
        await pilot.press("ctrl+t")
        await see_no(pilot, "output 19.")
        await pilot.press("ctrl+t")
        await see(pilot, "At first", "the contents")


async def test_a_selection_is_copied_as_it_was_written_and_before_the_draft_is_cleared(home, db):
    sentence, command = "Start " + "with words " * 9 + "here.", "run " + "--flag=value " * 9 + "END"
    store_chat(db, "main", "how?", f"{sentence}\n\n```sh\nif x:\n    {command}\n```")
    async with open_app(home, size=(80, 24), offline=True) as pilot:
        await write(pilot, "kept")
        lines = (await see(pilot, "END")).split("\n")
        start, end = (
            next((row.index(w), y) for y, row in enumerate(lines) if w in row) for w in ("Start", "END")
        )
        await pilot.mouse_down(offset=start)
        await pilot.hover(offset=(end[0] + 10, end[1]))
        await pilot.mouse_up(offset=(end[0] + 10, end[1]))
        await pilot.press("ctrl+c")
        assert pilot.app.clipboard == f"{sentence}\n\nif x:\n    {command}"
        await see(pilot, "kept")


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(["word ", "x" * 9, "e\u0301", "\u200b", "हिन्दी", "漢", "👩‍💻", "❤️", "\n"]),
        max_size=30,
    ),
    st.integers(2, 30),
)
def test_breaking_lines_loses_no_character(pieces, width):
    text = "".join(pieces)
    folded = fold(plain(text), width)
    assert "".join(line.content.plain + line.ending for line in folded) == text + "\n"
    assert all(line.content.cell_length <= width for line in folded)
    marks = lambda it: "".join(it.replace("\u200b", "").split())  # noqa: E731
    assert marks("".join(line.content.plain for line in wrap(plain(text), width))) == marks(text)


@pytest.mark.parametrize("start", ["cafe\u0301", "a\u200bb", "हिन्दी"])
def test_code_and_diffs_keep_the_end_of_a_long_line_that_has_marks_of_no_width(start):
    line = f"echo {start} {'x' * 100}; touch HIDDEN"
    assert "HIDDEN" in drawn(f"```sh\n{line}\n```")[-1]
    assert "HIDDEN" in rows(diff_blocks(f"@@ -0,0 +1 @@\n+{line}\n"))[-1]


def test_a_step_says_that_it_was_confined_and_shortens_paths_in_the_working_folder():
    events = [
        ToolCall("bash", '{"command": "/src/shop/check"}', "main", "1"),
        ToolResult("1", "", seconds=8, confined=True),
        ToolCall("read_file", '{"path": "/src/shop/cart/total.py"}', "main", "2"),
        ToolResult("2", ""),
        ToolCall("read_file", '{"path": "/src/shopping/list"}', "main", "3"),
        ToolResult("3", ""),
    ]
    assert [" ".join(row.split()) for row in rows(Timeline(events, "/src/shop").blocks)[1:]] == [
        "✓ bash /src/shop/check confined · 8.0s",
        "✓ read_file cart/total.py",
        "✓ read_file /src/shopping/list",
    ]


def test_an_mcp_step_shows_its_arguments_when_none_is_a_text():
    events = [
        ToolCall("mcp__gh__get_issue", '{"number": 41, "full": true}', "main", "1"),
        ToolResult("1", ""),
    ]
    assert rows(Timeline(events).blocks)[-1].split() == ["✓", "mcp__gh__get_issue", "number=41", "full=true"]


@pytest.mark.parametrize("depth", [55, 400])
async def test_the_rest_of_a_reply_shows_after_a_deeply_nested_list(home, db, depth):
    nested = "\n".join(f"{'  ' * level}- item{level}" for level in range(depth))
    store_chat(db, "main", "Go deep", f"{nested}\n\nThe very end.")
    async with open_app(home, offline=True) as pilot:
        await see(pilot, "The very end.")
