"""The readers of reasoning and of calls, which must not care where a stream is cut."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildgecu_tui.backends.base import ToolSpec
from wildgecu_tui.backends.text.calls import CallReader
from wildgecu_tui.backends.text.mend import mended
from wildgecu_tui.backends.text.think import ThinkReader
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Call

NAMES = ["read_file", "list_dir"]
OBJECT = '{"name": "read_file", "arguments": {"path": "a.txt"}}'
TAGGED = f"<tool_call>{OBJECT}</tool_call>"
READ = ("read_file", '{"path": "a.txt"}')
FORMS = [
    TAGGED,
    f"\n<tool_call>\n{OBJECT}\n</tool_call>\n",
    f"<tool_call>[{OBJECT}]</tool_call>",
    f"<tool_call>{OBJECT}",
    f"<function_call>{OBJECT}</function_call>",
    OBJECT,
    f"[{OBJECT}]",
    f"```json\n{OBJECT}\n```",
    f"```\n{TAGGED}\n```",
    f"[TOOL_CALLS][{OBJECT}]",
    '[TOOL_CALLS]read_file[ARGS]{"path": "a.txt"}',
    '<|python_tag|>{"type": "function", "name": "read_file", "parameters": {"path": "a.txt"}}',
    json.dumps({"tool_calls": [{"id": "1", "function": {"name": "read_file", "arguments": READ[1]}}]}),
    '{\n  "tool": "read_file",\n  "args": {"path": "a.txt"}\n}',
    '<function=read_file>{"path": "a.txt"}</function>',
    "<tool_call>\n<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>\n</tool_call>",
    "<tool_call>{'name': 'read_file', 'arguments': {'path': 'a.txt',}}</tool_call>",
    '[read_file(path="a.txt")]',
    "```tool_code\nread_file(path='a.txt')\n```",
]
ANSWERS = [
    f"Write {TAGGED} to read it.",
    f"A call looks like this:\n\n```\n{TAGGED}\n```",
    f"A call looks like this:\n{TAGGED}\nThat is all.",
    f"`{TAGGED}`",
    f"{OBJECT} is what a call looks like.",
    '{"name": "Ada", "arguments": {"path": "a.txt"}}',
    '{"name": "read_file", "description": "Reads a file.", "parameters": {}}',
    "```python\nread_file(path='a.txt')\n```",
    "read_file(path) reads a file.",
    "read_file(path=open('a.txt').read())",
    "<tool_call> is a tag.",
    "[SILENT]",
    "[]",
    "  ",
]
SCRAPS = [
    "<think>",
    "</think>",
    "<thi",
    "nk>",
    "</",
    "<tool_call>",
    "</tool_call>",
    TAGGED,
    OBJECT,
    "```",
    "`",
]
SCRAPS += ["\n", " ", "<", "[", "]", "{", '"name"', "read_file(", ")", "Six.", "é😀", "\0", "<function=a>"]
replies = st.lists(st.sampled_from(SCRAPS), max_size=10).map("".join)
cuts = st.lists(st.integers(1, 12), min_size=1, max_size=8)


def chunks(text, sizes):
    while text:
        for size in sizes:
            yield text[:size]
            text = text[size:]


def calls_in(text, sizes=(10_000,), *, asked):
    reader = CallReader(NAMES, calls_expected=asked)
    shown = "".join(map(reader.add, chunks(text, sizes)))
    rest, calls = reader.end()
    return shown + rest, calls


def thought_and_answer(text, sizes=(10_000,), **options):
    reader = ThinkReader(**options)
    pieces = [piece for chunk in chunks(text, sizes) for piece in reader.add(chunk)] + reader.end()
    return tuple("".join(it.content for it in pieces if type(it) is kind) for kind in (Reasoning, Chunk))


@pytest.mark.parametrize("asked", [True, False])
def test_a_reply_that_is_a_call_is_read_in_every_common_form(asked):
    for text in FORMS:
        for size in (1, 5, 10_000):
            assert calls_in(text, [size], asked=asked) == ("", [READ]), text


@pytest.mark.parametrize("asked", [True, False])
def test_a_quoted_call_and_what_only_looks_like_one_stay_text(asked):
    for text in ANSWERS:
        for size in (1, 5, 10_000):
            assert calls_in(text, [size], asked=asked) == (text, []), text


@pytest.mark.parametrize(
    ("text", "shown", "calls"),
    [
        (f"Let me look.\n{TAGGED}\n{TAGGED}", "Let me look.\n", [READ, READ]),
        (f"{TAGGED}\n<tool_response>Invented.</tool_response>", "", [READ]),
        ('<tool_call>{"name": "fly", "arguments": {}}</tool_call>', "", [("fly", "{}")]),
        (f"<tool_call>{OBJECT[:-5]}", "", [("read_file", OBJECT[:-5])]),
        ("<tool_call>[]</tool_call>", "", []),
    ],
)
def test_only_a_model_that_was_asked_to_write_calls_is_read_generously(text, shown, calls):
    assert calls_in(text, [3], asked=True) == (shown, calls)
    assert calls_in(text, [3], asked=False) == (text, [])


@given(cuts, st.sampled_from(["", "<think>Hm.</think>"]))
def test_an_answer_in_the_tags_of_a_result_loses_them_if_the_model_was_shown_those_tags(sizes, thought):
    wrapped = "<tool_response>\nIt lasts 2,000 cycles.\n</tool_response>"
    assert thought_and_answer(thought + wrapped, sizes, reads_results=True)[1] == "It lasts 2,000 cycles.\n"
    assert thought_and_answer(thought + wrapped, sizes)[1] == wrapped


@pytest.mark.parametrize("start", ["Six", "```python\nx", '{"port": 80', "<html>", "[a link"])
def test_an_answer_is_not_held_back(start):
    assert CallReader(NAMES, calls_expected=True).add(start) == start


@given(
    st.dictionaries(st.text(max_size=5), replies | st.text() | st.integers(), max_size=3), cuts, st.booleans()
)
def test_any_arguments_come_through_whole(arguments, sizes, asked):
    text = f"<tool_call>{json.dumps({'name': 'read_file', 'arguments': arguments})}</tool_call>"
    shown, [call] = calls_in(text, sizes, asked=asked)
    assert (shown, json.loads(call.arguments)) == ("", arguments)


@given(replies, cuts, st.booleans())
def test_calls_do_not_depend_on_the_cuts_and_no_answer_is_lost(text, sizes, asked):
    shown, calls = calls_in(text, sizes, asked=asked)
    assert (shown, calls) == calls_in(text, asked=asked) == calls_in(text, [1], asked=asked)
    assert text.startswith(shown) if calls or asked else shown == text


@pytest.mark.parametrize(
    ("text", "thought", "answer"),
    [
        ("<think>hm</think>\n\nSix.", "hm", "Six."),
        ("\n<think>a</think> <thinking>b</thinking>[SILENT]", "ab", "[SILENT]"),
        ("<think>cut sho", "cut sho", ""),
        ("Write <think>hm</think> first.", "", "Write <think>hm</think> first."),
        ("<think>hm</think>End with </think>.", "hm", "End with </think>."),
        (" <thing>", "", " <thing>"),
        ("<thi", "", "<thi"),
    ],
)
def test_only_opening_think_tags_hold_reasoning(text, thought, answer):
    assert thought_and_answer(text, [1]) == thought_and_answer(text) == (thought, answer)


@given(replies, cuts)
def test_reasoning_does_not_depend_on_the_cuts(text, sizes):
    thought, answer = thought_and_answer(text, sizes)
    assert (thought, answer) == thought_and_answer(text)
    assert text.endswith(answer) if text.lstrip().startswith("<think>") else answer == text


PROPERTIES = {
    "path": {"type": "string"},
    "content": {"type": "string"},
    "limit": {"type": "integer"},
    "dry_run": {"type": "boolean"},
    "tags": {"type": "array", "items": {"type": "string"}},
}
TOOLS = [
    ToolSpec("write_file", "", {"type": "object", "properties": PROPERTIES, "required": ["path", "content"]}),
    ToolSpec("read_file", "", {"type": "object", "properties": PROPERTIES, "required": ["path"]}),
]


@pytest.mark.parametrize(
    ("name", "arguments", "right"),
    [
        ("functions.ReadFile", '{"path": "a"}', {"path": "a"}),
        ("read-files", '{"file": "a"}', {"path": "a"}),
        ("read_file", '{"filePath": "a", "dryRun": "true"}', {"path": "a", "dry_run": True}),
        ("read_file", '{"path": 2027, "limit": "5"}', {"path": "2027", "limit": 5}),
        ("read_file", "{'path': 'a', 'tags': 'x',}", {"path": "a", "tags": ["x"]}),
        ("read_file", '{"path": "a\nb", "tags": "[\\"x\\", 1]"}', {"path": "a\nb", "tags": ["x", "1"]}),
        ("read_file", '"{\\"path\\": \\"a\\"}"', {"path": "a"}),
    ],
)
def test_a_call_that_is_nearly_right_is_mended(name, arguments, right):
    call = mended(Call("1", name, arguments), TOOLS)
    assert (call.name, json.loads(call.arguments)) == ("read_file", right)


def test_a_needed_text_is_found_under_another_usual_name():
    call = mended(Call("1", "write_file", '{"path": "a", "text": "b"}'), TOOLS)
    assert json.loads(call.arguments) == {"path": "a", "content": "b"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("write_file", '{ "path":"a",  "content": "\\u00e9" }'),
        ("write_file", '{"path": "a", "content": "half a fi'),
        ("write_file", '{"path": "a", "mode": "append"}'),
        ("write_file", '{"path": "a", "content": 1.10, "limit": "many"}'),
        ("wipe_file", '{"path": "a"}'),
    ],
)
def test_a_call_that_is_right_or_unclear_stays_as_it_was_written(name, arguments):
    assert mended(Call("1", name, arguments), TOOLS) == Call("1", name, arguments)
