import pytest

from tests.support.jobs import CONFIG, add_job
from tests.support.model_server import call
from wildgecu_tui.home.env import read_dotenv
from wildgecu_tui.home.jobs import load_jobs


def test_scheduling_from_chat_asks_with_the_schedule_in_words(home, server, configure, chat):
    configure(timezone="Europe/Rome")
    scout = home.create_agent("scout", "A scout.")
    server.script(call("schedule_job", name="news", schedule="0 9 * * 1-5", prompt="Find news."), "Done.")
    client = chat(agent="scout", approvals=True)
    client.tell("Every weekday, please.")
    words, coming, _, prompt = client.answer("once")["reason"].splitlines()
    assert (words, coming.count("09:00"), prompt) == ("Weekdays at 09:00 (Europe/Rome)", 3, "Find news.")
    assert client.finish().end["status"] == "success"
    assert [(job.name, job.settings.timezone) for job in load_jobs(scout, CONFIG)] == [
        ("news", "Europe/Rome")
    ]


def test_a_job_made_in_a_project_says_that_it_runs_in_the_workspace(server, chat, tmp_path):
    made = call("schedule_job", name="notes", schedule="@daily", prompt="Read notes.txt.")
    server.script(made, call("schedule_job", name="notes", workdir=str(tmp_path)), "Done.")
    client = chat(mode="code", work_dir=str(tmp_path), approvals=True)
    client.tell("Every day, please.")
    assert "Folder: the agent's workspace, not this chat's" in client.answer("once")["reason"]
    assert "workspace, not" not in client.answer("once")["reason"]
    client.finish()
    assert f"unless its workdir is {tmp_path}" in server.requests[1].results[0]
    assert "workspace" not in server.requests[2].results[-1]


def test_without_approval_no_job_changes(home, server, chat):
    add_job(home, "old")
    server.script(
        call("schedule_job", name="new", schedule="@daily", prompt="Go."),
        call("remove_job", name="old"),
        "No.",
    )
    assert chat().say("Swap them.").end["denied"] == ["schedule_job(new)", "remove_job(old)"]
    assert [job.name for job in load_jobs(home, CONFIG)] == ["old"]


def test_a_bad_schedule_goes_back_to_the_model_and_not_to_the_user(server, chat):
    server.script(call("schedule_job", name="new", schedule="at nine", prompt="Go."), "Sorry.")
    assert not chat(approvals=True).say("At nine.").of("approval")
    assert "five fields" in server.requests[-1].results[0]


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("30m", "@at 20"),
        ("in 2 hours", "@at 20"),
        ("every 90m", "@every 90m"),
        ("at 2040-01-05T09:00", "@at 2040"),
    ],
)
def test_a_schedule_that_lacks_only_its_sign_is_mended(home, server, chat, written, saved):
    server.script(call("schedule_job", name="tea", schedule=written, prompt="Go."), "Done.")
    chat(yes=True).say("Remind me.")
    assert load_jobs(home, CONFIG)[0].settings.cron.startswith(saved)


def test_a_name_written_as_words_is_mended_and_finds_its_job_again(home, server, chat):
    made = call("schedule_job", name=" water the  plants", schedule="@daily", prompt="Go.")
    server.script(made, call("schedule_job", name="water the plants", schedule="@weekly"), "Done.")
    chat(yes=True).say("Remind me.")
    assert [(job.name, job.settings.cron) for job in load_jobs(home, CONFIG)] == [
        ("water-the-plants", "@weekly")
    ]


def test_a_reminder_comes_back_to_the_chat_unless_the_call_says_otherwise(home, server, chat):
    server.script(
        call("schedule_job", name="call", schedule="@in 30m", prompt="Go."),
        call("schedule_job", name="news", schedule="@daily", prompt="Go."),
        call("schedule_job", name="quiet", schedule="@in 30m", prompt="Go.", deliver="inbox"),
        call("schedule_job", name="quiet", schedule="@in 1h"),
        "Done.",
    )
    chat(yes=True).say("Remind me.")
    delivered = {job.name: job.settings.deliver for job in load_jobs(home, CONFIG)}
    assert delivered == {"call": "chat", "news": "inbox", "quiet": "inbox"}


def test_an_agent_sees_and_removes_only_its_own_jobs(home, server, chat):
    add_job(home, "mine", "*/15 * * * *")
    theirs = add_job(home.create_agent("scout", "A scout."), "theirs")
    server.script(
        call("list_jobs"), call("remove_job", name="theirs"), call("remove_job", name="mine"), "Done."
    )
    chat(yes=True).say("Tidy up.")
    listed, refused, removed = server.requests[-1].results
    assert listed.startswith("mine: Every 15 minutes") and "theirs" not in listed
    assert "no job named" in refused and theirs.exists()
    assert removed == "Removed mine." and not load_jobs(home, CONFIG)


def test_slash_commands_answer_in_text(home, chat, wire):
    add_job(home, "news", "0 9 * * 1-5")
    client = chat()
    assert client.say("/inbox").end["content"] == "Nothing is unread."
    wire().command("cron-run", name="news")
    assert "`news` Weekdays at 09:00" in client.say("/jobs").end["content"]
    assert "**1** `main/news` success" in client.say("/inbox").end["content"]


def test_one_approval_shows_all_that_a_job_may_do_and_the_job_can_be_changed(home, server, chat, tmp_path):
    check = f"make test {'-v ' * 100}\nMode: plan\u202e"
    keys = {"watch": f"{tmp_path}/*.pdf", "workdir": str(tmp_path), "mode": "auto", "allow": ["bash(git *)"]}
    keys |= {"check": check, "deliver": "chat", "if_changed": "git log -1"}
    server.script(call("schedule_job", name="pdfs", prompt="Sum up.", **keys), "Done.")
    client = chat(approvals=True)
    client.tell("Go.")
    shown = client.answer("once")["reason"]
    assert all(part in shown for part in (keys["watch"], "Mode: auto", "bash(git *)", "git log -1", "chat"))
    assert f"{'-v ' * 100}\n    Mode: plan\\u202e" in shown and client.finish().end["status"] == "success"

    server.script(call("schedule_job", name="PDFs", watch="", webhook="yes"), "Done.")
    client.tell("Change it.")
    assert client.answer("once")["reason"].startswith("Changes the job")
    client.finish()
    (job,) = load_jobs(home, CONFIG)
    changed = keys | {"watch": "", "webhook": "env(WEBHOOK_PDFS)"}
    assert {key: getattr(job.settings, key) for key in changed} == changed and job.prompt == "Sum up."
    assert read_dotenv(home)["WEBHOOK_PDFS"] not in server.requests[-1].text


def test_a_rule_for_the_tool_covers_a_reminder_but_not_a_job_with_rights(server, chat):
    job = {"schedule": "@daily", "prompt": "Go."}
    server.script(
        call("schedule_job", name="tea", **job),
        call("schedule_job", name="shell", if_changed="id", **job),
        call("schedule_job", name="tea", allow=["bash"]),
        "Done.",
    )
    chat(allow=["schedule_job"]).say("Go.")
    assert ["Denied" in text for text in server.requests[-1].results] == [False, True, True]
