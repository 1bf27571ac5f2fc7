import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.model_server import Reply, call, strictness_problem
from tests.support.waiting import wait_until
from wildgecu_tui.agent import compaction, history
from wildgecu_tui.home.files import write_text
from wildgecu_tui.store import messages
from wildgecu_tui.store.messages import Call, Message


def test_a_turn_streams_reasoning_runs_calls_and_is_stored(chat, server, db):
    server.script(
        Reply("Looking.", [call("get_current_time"), call("list_dir")], reasoning="Hmm"), "Here it is."
    )
    client = chat()
    turn = client.say("What is there?")
    assert (turn.text, turn.end["content"], turn.end["status"]) == (
        "Looking.Here it is.",
        "Here it is.",
        "success",
    )
    assert [event["name"] for event in turn.of("tool_call")] == ["get_current_time", "list_dir"]
    assert turn.end["usage"] == {"input_tokens": 200, "output_tokens": 20, "cost_usd": 0}
    kept = messages.after(db, client.session_id)
    assert [message.kind for message in kept] == ["user", "assistant", "tool", "tool", "assistant"]
    assert kept[1].reasoning == "Hmm"


def test_a_warning_that_every_model_call_brings_is_given_once_in_a_turn(configure, chat, server):
    configure(providers={"lab": {"type": "ollama", "base_url": server.url}})
    server.script(call("get_current_time"), call("list_dir"), "Here it is.")
    turn = chat().say("What is there?")
    assert (turn.end["content"], turn.notices.count("has no /api/chat")) == ("Here it is.", 1)


def test_two_calls_at_index_zero_both_run_though_the_reply_says_stop(chat, server, home):
    def write(name):
        function = {"name": "write_file", "arguments": json.dumps({"path": name, "content": name})}
        return {"tool_calls": [{"index": 0, "id": name, "function": function}]}

    server.script(Reply(deltas=[write("one"), write("two")], finish_reason="stop"), "Done.")
    assert chat().say("go").end["content"] == "Done."
    assert [(home.workspace / name).read_text() for name in ("one", "two")] == ["one", "two"]


def test_the_system_prompt_is_whole_and_the_same_until_a_file_changes(chat, server, home):
    memory = "\n".join(f"- fact {n}" for n in range(5_000))
    write_text(home.memory_file, memory)
    write_text(home.user_file, "The user is called Ada.")
    client = chat()
    client.say("one")
    client.say("two")
    write_text(home.soul_file, "A new soul.")
    client.say("three")
    first, second, third = (request.system for request in server.requests)
    assert first == second
    assert memory in first and "Ada" in first
    assert "A new soul." in third


def test_a_first_request_with_every_tool_is_small(chat, server, configure):
    configure(escalation_agent="lab/big")
    chat().say("hi")
    assert {"escalate", "create_agent", "bash", "schedule_job"} <= set(server.requests[0].tools)
    assert len(json.dumps(server.requests[0])) < 10_000


def test_code_mode_works_in_its_folder_with_its_agents_file(chat, server, tmp_path):
    write_text(tmp_path / "repo" / "AGENTS.md", "Use tabs.")
    write_text(tmp_path / "repo" / "my notes.txt", "attached words")
    server.script(call("list_dir"), "ok")
    client = chat(mode="code", work_dir=str(tmp_path / "repo"))
    turn = client.say('Read @"my notes.txt", says @ada', attach=True)
    assert turn[0]["attachments"] == ["my notes.txt"]
    assert "Use tabs." in server.requests[0].system
    assert "attached words" in server.requests[0].prompt
    assert "AGENTS.md" in server.requests[1].results[0]


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (call("list_dri"), "Did you mean 'list_dir'"),
        (call("no such.tool"), "no tool"),
        (call("read_file") | {"arguments": '{"path": "a'}, "Bad arguments"),
        (call("read_file", path=["a"]), "Expected `str`"),
        (call("read_file"), "missing required field `path`"),
    ],
)
def test_a_bad_call_becomes_a_result_that_the_model_can_act_on(chat, server, bad, hint):
    server.script(bad, "Sorry.")
    assert chat().say("go").end["status"] == "success"
    assert hint in server.requests[1].results[0]


def test_the_step_cap_ends_endless_calls_and_offers_to_go_on(chat, server, configure):
    configure(max_steps=3)
    server.script(*[call("get_current_time")] * 3)
    client = chat()
    turn = client.say("go")
    assert (turn.end["status"], len(server.requests)) == ("max_steps", 3)
    assert "continue" in turn.notices
    assert client.say("continue").end["status"] == "success"


def test_the_same_failure_three_times_in_a_row_ends_the_turn(chat, server):
    server.respond = lambda _: call("read_file", path="missing")
    assert (chat().say("go").end["status"], len(server.requests)) == ("stuck", 3)


def test_a_stop_keeps_the_text_so_far(chat, server):
    server.script(Reply("Half of a reply", hold=server.gate(), hold_after=1))
    client = chat()
    client.tell("go")
    client.read_until("chunk")
    end = client.interrupt().end
    assert (end["status"], end["content"]) == ("interrupted", "Half of")
    client.say("and?")
    assert "Half of" in server.requests[1].text


def test_a_stop_during_the_second_of_three_calls_leaves_a_valid_history(chat, server):
    server.script(Reply(calls=[call("get_current_time"), call("bash", command="sleep 60"), call("list_dir")]))
    client = chat(yes=True)
    client.tell("go")
    client.read_until("tool_result")
    assert client.interrupt().end["status"] == "interrupted"
    assert client.say("next").text == "You said: next"


def test_failed_empty_and_cut_replies_leave_a_valid_history(chat, server):
    cut = Reply("I will", [call("list_dir", path="somewhere")], cut_after=2)
    server.script(Reply("no", status=400), Reply("no", status=400), Reply(""), cut)
    client = chat()
    assert [client.say(f"prompt {n}").end["type"] for n in range(4)] == ["error"] * 4
    assert client.say("last").text == "You said: last"
    assert all(f"prompt {n}" in server.requests[-1].text for n in range(4))


def test_rate_limits_are_retried_visibly_and_a_refused_key_is_not(chat, server):
    server.script(
        Reply("slow down", status=429), Reply("oops", status=500), "There.", Reply("bad key", status=401)
    )
    client = chat()
    turn = client.say("go")
    assert (turn.text, [notice["topic"] for notice in turn.of("notice")]) == ("There.", ["retry", "retry"])
    assert (client.say("again").end["type"], len(server.requests)) == ("error", 4)


def test_a_fallback_is_announced_and_kept_for_the_turn(chat, server, configure):
    configure(fallback_models=["no-such-model", "lab/big"])
    server.respond = lambda _: Reply("down", status=503)
    server.script(call("get_current_time"), "From big.", model="big")
    turn = chat().say("go")
    assert (turn.text, turn.end["model"]) == ("From big.", "lab/big")
    assert "lab/small is down, so lab/big answers instead." in turn.notices
    assert [request["model"] for request in server.requests[-3:]] == ["small", "big", "big"]


def test_todos_are_shown_and_kept(chat, server):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Write", "status": "in_progress"}]
    server.script(call("update_todos", todos=todos), "ok")
    client = chat()
    assert client.say("go").of("todo_snapshot")[0]["todos"] == todos
    assert chat(client.session_id).say("/todos").end["content"] == "- ✓ Read\n- ◐ Write"


def test_an_agent_searches_its_own_history_only(chat, server, home):
    home.create_agent("other", "soul")
    chat().say("the gate code is 4711")
    chat(agent="other").say("the gate code is 9000")
    server.script(
        call("search_history", query="gate code"), call("search_history", query="gate", agent="other"), "ok"
    )
    chat().say("look up the gate code")
    found, refused = server.requests[-1].results
    assert "4711" in found and "9000" not in found and "look up" not in found
    assert "Only your own" in refused


def summarise_or_answer(request):
    return "SUMMARY" if "tools" not in request else Reply("word " * 600, chunk_size=4_000, usage=None)


def test_older_turns_are_summarised_near_the_limit_and_the_history_stays_whole(chat, server, configure, db):
    configure(model_info={"lab/small": {"context_window": 6_000}}, memory_model="lab/big")
    server.respond = summarise_or_answer
    client = chat()
    turns = [client.say(f"prompt {n}") for n in range(7)]
    assert any("summarised" in turn.notices for turn in turns)
    assert {request["model"] for request in server.requests if "tools" not in request} == {"big"}
    assert "SUMMARY" in server.requests[-1].text and "prompt 0" not in server.requests[-1].text
    assert sum(message.kind == "user" for message in messages.after(db, client.session_id)) == 7


def test_an_overflow_error_is_answered_with_a_summary(chat, server):
    server.respond = summarise_or_answer
    client = chat()
    client.say("first")
    server.script(Reply("This model's maximum context length is 8192 tokens", status=400))
    assert client.say("second").end["status"] == "success"
    assert ("SUMMARY" in server.requests[-1].text, server.requests[-1].prompt) == (True, "second")


def test_compact_on_request_can_fail_without_harm(chat, server):
    client = chat()
    assert "nothing to summarise" in client.say("/compact").end["content"]
    client.say("first")
    server.script(Reply(""), "SUMMARY")
    assert "empty summary" in client.say("/compact").end["message"]
    assert "summarised" in client.say("/compact").end["content"]
    client.say("second")
    wait_until(lambda: "SUMMARY" in server.requests[-1].text)


_ids = st.sampled_from("abc")
_calls = st.lists(
    st.builds(Call, _ids, st.sampled_from(["f", "a b", ""]), st.sampled_from(["{}", "{", "[]", ""])),
    max_size=3,
)
_texts = st.sampled_from(["", " ", "one", "two"])
_any_message = st.one_of(
    st.builds(Message, st.just("assistant"), _texts, calls=_calls),
    st.builds(Message, st.just("tool"), _texts, call_id=_ids),
    st.builds(Message, st.sampled_from(["user", "notice", "error"]), _texts),
)


def as_sent(valid):
    """The wire form, with call ids made unique as a backend makes them."""
    sent, open_ids = [], []
    for place, message in enumerate(valid):
        entry = {"role": message.kind, "content": message.content}
        if message.kind == "tool":
            original, entry["tool_call_id"] = open_ids.pop(0)
            assert original == message.call_id
        else:
            open_ids = [(each.id, f"{place}-{n}") for n, each in enumerate(message.calls)]
            functions = [{"name": each.name, "arguments": each.arguments} for each in message.calls]
            entry["tool_calls"] = [
                {"id": ids[1], "function": f} for ids, f in zip(open_ids, functions, strict=True)
            ]
        sent.append(entry)
    return {"messages": sent}


@given(st.lists(_any_message, max_size=12))
def test_any_history_is_valid_and_so_is_every_compaction_of_it(happened):
    happened = [*happened, Message("user", "now")]
    for number, message in enumerate(happened, 1):
        message.id = number
    assert strictness_problem(as_sent(history.for_model(happened))) is None
    context = history.current(happened)
    for keep in range(history.tokens(context) + 1):
        if cut := compaction.cut_point(context, keep):
            assert context[cut].kind != "tool"
            summary = Message("summary", "so far", id=len(happened) + 1, covers=context[cut - 1].id)
            assert strictness_problem(as_sent(history.for_model([*happened, summary]))) is None


@given(st.lists(st.lists(_any_message, max_size=3), max_size=8))
def test_a_history_that_is_read_as_it_grows_is_the_same_as_one_read_whole(batches):
    happened, view = [], history.ModelView()
    for batch in batches:
        for message in batch:
            happened.append(replace(message, id=len(happened) + 1))
        assert as_sent(view.of(happened)) == as_sent(history.for_model(happened))


def test_a_report_written_with_the_last_todo_update_is_part_of_the_reply(chat, server):
    server.script(
        Reply("Looking.", [call("list_dir")]), Reply("The report.", [call("update_todos", todos=[])]), "Done."
    )
    assert chat().say("go").end["content"] == "The report.\n\nDone."


def test_no_reply_after_a_call_is_an_error_that_keeps_the_text(chat, server):
    server.script(Reply("Let me check.", [call("list_dir")]), Reply(""), Reply(""))
    end = chat().say("go").end
    assert (end["status"], end["content"]) == ("error", "Let me check.")


def test_a_mention_cannot_attach_the_homes_keys(chat, server, home):
    write_text(home.env_file, "KEY=secret")
    home.workspace.mkdir()
    assert "Leave the @ out" in chat().say("see @../.env", attach=True).end["message"]
    assert not server.requests


def test_a_deny_rule_holds_for_any_tool_and_one_for_no_tool_is_a_warning(chat, server, configure):
    configure(permissions={"deny": ["list_jobs", "bahs(git push*)"]})
    server.script(call("list_jobs"), "ok")
    turn = chat().say("go")
    assert ("list_jobs" in server.requests[0].tools, turn.end["forbidden"]) == (False, ["list_jobs"])
    assert "Did you mean 'bash'" in turn.notices


def test_a_thought_signature_survives_storage_and_resuming(chat, server):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    server.script(call("list_dir") | signed, "ok")
    first = chat()
    first.say("go")
    chat(first.session_id).say("again")
    assert "c2ln" in server.requests[-1].text
    chat(first.session_id, model="lab/big").say("elsewhere")
    assert "c2ln" not in server.requests[-1].text


def test_a_server_that_ignores_stream_is_understood(chat, server):
    server.script(
        Reply(body={"choices": [{"message": {"content": "At once."}}]}), Reply(body={"error": "not loaded"})
    )
    client = chat()
    assert client.say("one").text == "At once."
    assert "not loaded" in client.say("two").end["message"]
