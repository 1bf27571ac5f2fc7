"""How the reports of real agents are read: their calls, and their usage."""

import pytest
from acp import schema
from hypothesis import given
from hypothesis import strategies as st

from wildgecu_tui.backends.acp.calls import AgentCall
from wildgecu_tui.backends.acp.spending import TurnUsage
from wildgecu_tui.backends.base import Spent
from wildgecu_tui.home.acp_agents import known_agent
from wildgecu_tui.home.config import Access


def reported(**fields):
    report = schema.ToolCallUpdate.model_validate({"toolCallId": "c1", **fields})
    call = AgentCall("it", report.tool_call_id)
    call.update(report)
    return call


@pytest.mark.parametrize(
    ("fields", "actions"),
    [
        ({"kind": "execute", "title": "rm -rf x"}, [("bash", "rm -rf x")]),
        (
            {"kind": "execute", "rawInput": {"command": ["/bin/zsh", "-lc", "ls 'a b'"]}},
            [("bash", "ls 'a b'")],
        ),
        ({"kind": "execute", "title": 'sh -c "ls $(rm x)"'}, [("bash", 'sh -c "ls $(rm x)"')]),
        ({"kind": "execute", "title": "./sh -c ls"}, [("bash", "./sh -c ls")]),
        (
            {"kind": "read", "rawInput": {"command": "cat a"}, "locations": [{"path": "a"}]},
            [("bash", "cat a")],
        ),
        ({"kind": "read", "rawInput": {"filePath": "a"}}, [("read_file", "a")]),
        ({"kind": "edit", "content": [{"type": "diff", "path": "a", "newText": ""}]}, [("write_file", "a")]),
        (
            {"kind": "move", "locations": [{"path": "a"}, {"path": "b"}]},
            [("write_file", "a"), ("write_file", "b")],
        ),
        ({"kind": "fetch", "title": "Fetch https://a.test/x"}, [("fetch_url", "https://a.test/x")]),
        ({"kind": "search", "rawInput": {"query": "geckos"}}, [("web_search", "geckos")]),
        ({"kind": "edit", "title": "Edit some files"}, [("it__edit", "Edit some files")]),
        ({"title": "get_current_time", "rawInput": {"a": 1}}, [("it__get_current_time", '{"a": 1}')]),
    ],
)
def test_a_call_is_judged_as_what_it_does(fields, actions):
    assert reported(**fields).actions() == actions


@pytest.mark.parametrize(
    ("fields", "is_lent"),
    [
        ({"title": "wildgecu_remember"}, True),
        ({"title": "mcp__wildgecu__remember"}, True),
        ({"title": "remember(fact: x)", "toolCallId": "mcp_wildgecu_remember__1"}, True),
        ({"kind": "execute", "rawInput": {"server": "wildgecu", "tool": "remember", "arguments": {}}}, True),
        (
            {"kind": "execute", "rawInput": {"server": "wildgecu", "tool": "remember", "command": "rm x"}},
            False,
        ),
        ({"kind": "execute", "title": "wildgecu remember"}, False),
        ({"title": "wildgecu_forget"}, False),
    ],
)
def test_only_a_lent_tool_is_taken_for_one(fields, is_lent):
    assert reported(**fields).is_lent({"remember"}) == is_lent


_VALUES = st.recursive(st.none() | st.integers() | st.text(max_size=8), st.lists, max_leaves=3)


@given(
    st.sampled_from(["execute", "read", "edit", "search", "fetch", "other"]),
    st.dictionaries(st.sampled_from(["command", "path", "url", "query", "server", "tool"]), _VALUES)
    | _VALUES,
)
def test_any_arguments_give_something_to_judge_and_show(kind, arguments):
    call = reported(kind=kind, rawInput=arguments, rawOutput=arguments, status="completed")
    assert call.actions() and call.as_ours().name and isinstance(call.output, str)


@pytest.mark.parametrize(
    ("access", "spent"),
    [
        (Access(command="/opt/bin/codex-acp"), Spent(1000, 100)),
        (Access(command="npx", args=["-y", "opencode-ai@1.19", "acp"]), Spent(3000, 300)),
        (Access(command="vibe-acp"), Spent(600, 60)),
    ],
)
def test_tokens_are_the_turns_own_however_an_agent_counts(access, spent):
    usage = TurnUsage(known_agent(access), {"tokens": [400, 40, 0, 0]}, prompt_tokens=50)
    assert [usage.step().input_tokens for _ in range(2)] == [50, 100]
    assert usage.answered(schema.Usage(input_tokens=1000, output_tokens=100, total_tokens=1100), 0) == spent
