"""What a model is told, and how much of it a small one gets."""

import platform
import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.model_server import Reply, call
from wildgecu_tui.home.config import load_config
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.jobs import load_jobs

ZONE = "Pacific/Kiritimati"


@pytest.fixture
def window(configure):
    return lambda tokens, **more: configure(model_info={"lab/small": {"context_window": tokens, **more}})


def test_only_a_model_with_a_known_small_window_gets_less(home, window, server, chat):
    write_text(home.soul_file, "Soul. " * 300)
    write_text(home.root / "skills/tea/SKILL.md", f"---\ndescription: {'Brew tea. ' * 50}\n---\nBoil.\n")
    for tokens in (None, 16_385, 16_384):
        window(tokens)
        chat().say("Hello")
    guessed, large, small = server.requests
    assert (guessed.system, guessed.tools) == (large.system, large.tools)
    assert {"read_file", "read_skill", "remember", "schedule_job"} < set(small.tools) < set(large.tools)
    assert not {"spawn_agent", "delegate_to_agent"} & set(small.tools)
    assert len(small.system) < len(large.system) - 500
    assert small.system.count("Soul.") == 300 and "- tea: Brew tea." in small.system
    assert len(small["messages"]) == 2


def test_a_small_model_gets_part_of_a_long_result_and_may_still_read_on(home, window, server, chat):
    window(4000)
    write_text(home.workspace / "long.txt", "".join(f"line {n}\n" for n in range(700)))
    server.script(
        call("read_file", path="long.txt"), call("read_file", path="long.txt", offset=400, limit=1), "Ok."
    )
    chat().say("Read it")
    first, second = server.requests[-1].results
    assert len(first) < 4100 and "characters cut" in first and "line 699" in first
    assert "line 399" in second


def test_a_small_model_that_writes_its_calls_sees_examples_of_its_own_tools(configure, server, chat):
    info = {"lab/small": {"context_window": 8192, "tool_calls": "text"}}
    configure(model_info=info, permissions={"deny": ["schedule_job"]})
    session = chat()
    session.say("Hello")
    session.say("Again")
    first, second = server.requests
    assert "<tool_response>" in first.text and "schedule_job" not in first.text
    assert second["messages"][: len(first["messages"])] == first["messages"]


def test_a_small_model_that_repeats_a_call_is_told_to_answer(configure, server, chat):
    configure(model_info={"lab/small": {"context_window": 8192, "tool_calls": "text"}})
    server.script(*['<tool_call>{"name": "list_dir", "arguments": {"path": "."}}</tool_call>'] * 2, "None.")
    chat().say("Any files?")
    once, twice = (request.prompt.splitlines()[-1] for request in server.requests[1:])
    assert once == "I asked: Any files?" and "what is your answer?" in twice


def test_a_small_model_is_shown_an_attached_file_as_one_that_it_has_read(configure, server, chat, home):
    configure(model_info={"lab/small": {"context_window": 8192, "tool_calls": "text"}})
    write_text(home.workspace / "a.txt", "Geckos climb.")
    chat().say("Sum up @a.txt", attach=True)
    prompt, read, result = (message["content"] for message in server.requests[0]["messages"][-3:])
    assert prompt == "Sum up @a.txt" and '"read_file"' in read and "a.txt" in read
    assert result == "<tool_response>\nGeckos climb.\n</tool_response>\nI asked: Sum up @a.txt"


def test_a_new_fact_leaves_most_examples_cached_and_some_calls_follow_it(configure, server, chat, home):
    configure(model_info={"lab/small": {"context_window": 8192, "tool_calls": "text"}})
    chat(curate=False).say("Hello")
    home.memory_file.write_text("# About the user\n\n- Lives in Oslo.\n")
    chat(curate=False).say("Hello")
    before, after = (request["messages"] for request in server.requests)
    [at] = [number for number, message in enumerate(after) if "Lives in Oslo." in message["content"]]
    assert after[:at] + after[at + 2 :] == before
    assert at > len(before) / 2
    assert any("<tool_call>" in message["content"] for message in after[at:])


def test_the_date_and_the_time_are_the_users_and_the_prompt_stays_the_same(configure, server, chat):
    configure(timezone=ZONE)
    server.script(call("get_current_time"), call("spawn_agent", prompt="Help."), "Helped.", "Done.")
    days = {f"{datetime.now(ZoneInfo(ZONE)):%A %Y-%m-%d}"}
    chat().say("What time is it?")
    days.add(f"{datetime.now(ZoneInfo(ZONE)):%A %Y-%m-%d}")
    first, second, helper, _ = server.requests
    assert first.system == second.system
    for request in (first, helper):
        assert any(day in request.system for day in days) and ZONE in request.system
        assert platform.system().replace("Darwin", "macOS") in request.system
    assert "+14:00" in second.results[0] and ZONE in second.results[0]


def test_a_misspelt_zone_is_named_and_stops_no_chat(configure, chat):
    configure(timezone="America/Denvr")
    turn = chat().say("Hello")
    assert turn.text == "You said: Hello" and "Did you mean 'America/Denver'?" in turn.notices


def test_the_target_is_told_its_name(configure, server, chat):
    configure(models={"sonnet": "lab/big"}, escalation_agent="sonnet")
    chat().say("/escalate Hello")
    assert "You are sonnet, the escalation target" in server.requests[0].system


@pytest.mark.parametrize(
    ("said", "then", "ending"),
    [
        ("I have noted it.", [""], ("success", "I have noted it.")),
        ("", ["", "Noted."], ("success", "Noted.")),
        ("", ["", " "], ("error", "")),
    ],
)
def test_an_empty_reply_after_a_result_stands_or_is_asked_for_once_more(server, chat, said, then, ending):
    server.script(Reply(said, [call("remember", fact="Tea.")]), *map(Reply, then))
    end = chat().say("Remember tea").end
    assert (end["status"], end.get("content", "")) == ending
    assert len(server.requests) == 1 + len(then)


@pytest.mark.parametrize(("name", "advice"), [("mkdir", "call bash"), ("poet", "call delegate_to_agent")])
def test_a_command_or_an_agent_called_as_a_tool_is_answered_with_the_way(home, server, chat, name, advice):
    home.create_agent("poet", "I rhyme.")
    server.script(call(name, text="rain"), "Sorry.")
    chat().say("Go")
    assert advice in server.requests[1].results[0]


def test_half_an_hour_is_thirty_minutes_in_any_zone(configure, server, chat, home):
    configure(timezone="America/Denver")
    server.script(call("schedule_job", name="bread", schedule="@in 30m", prompt="Bread."), "Done.")
    before = time.time()
    chat(yes=True).say("remind me in half an hour")
    (job,) = load_jobs(home, load_config(home))
    (due,) = job.schedule.upcoming(2, before)
    assert before - 1 <= due.timestamp() - 1800 <= time.time() + 1
    assert f"{due.astimezone(ZoneInfo('America/Denver')):%H:%M}" in server.requests[1].results[0]


def test_an_images_type_comes_from_its_bytes(server, chat, home):
    home.workspace.mkdir(exist_ok=True)
    (home.workspace / "photo.png").write_bytes(b"\xff\xd8\xff\xe0" + bytes(20))
    (home.workspace / "true.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(20))
    chat().say("Compare @photo.png with @true.png", attach=True)
    assert re.findall(r"data:(image/\w+)", server.requests[0].text) == ["image/jpeg", "image/png"]
