"""Checkpoints as users meet them: through turns, slash commands and the shell."""

import json
import subprocess

import pytest

from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.store import agents, runs


@pytest.fixture
def code(chat, project):
    (project / "notes.txt").write_text("one\ntwo\n")
    return chat(mode="code", work_dir=str(project), yes=True)


def write(path, content):
    return call("write_file", path=str(path), content=content)


def test_a_turn_ends_with_its_changes_and_the_model_hears_of_an_undo(code, server, project, tree):
    before = tree(project)
    server.script(write("src/new.py", "print(1)\n"), call("bash", command="echo three >> notes.txt"), "Done.")
    turn = code.say("Change it")
    after = tree(project)
    assert (turn[-2]["topic"], turn[-2]["content"]) == ("changes", "Changed 2 files +2")
    assert "+three\n" in code.say("/diff").end["content"]

    assert 'Undid 2 files of "Change it": notes.txt, src/new.py.' in code.say("/undo").end["content"]
    assert tree(project) == before
    code.say("And now?")
    code.say("Thanks")
    told, later = server.requests[-2:]
    assert "Undid 2 files" in told.prompt and told.prompt.endswith("And now?")
    assert later["messages"][: len(told["messages"])] == told["messages"] and later.prompt == "Thanks"

    code.say("/redo")
    assert tree(project) == after


def test_a_turn_that_only_reads_records_nothing(code, server, home, db):
    server.script(call("read_file", path="notes.txt"), call("list_dir", path="."), "Read.")
    assert not code.say("Look").notices
    assert not home.checkpoints.exists() and not db.execute("SELECT 1 FROM checkpoints").fetchall()
    assert "No change to a file" in code.say("/diff").end["content"]
    assert "nothing to undo" in code.say("/undo").end["message"]


def test_a_stopped_turn_is_recorded_and_a_running_one_is_not_undone(code, server, project, cli):
    server.script(call("bash", command="echo half > notes.txt; touch began; sleep 60"))
    code.tell("Change it")
    wait_until((project / "began").exists)
    assert "while a turn runs" in cli("session", "undo", code.session_id, "--yes").output
    assert code.interrupt().notices == "Stopped. Changed 2 files +1 −2"
    code.say("/undo")
    assert [it.name for it in project.iterdir()] == ["notes.txt"]
    assert (project / "notes.txt").read_text() == "one\ntwo\n"


def test_what_the_user_saves_while_a_call_waits_for_approval_is_theirs(chat, server, project):
    code = chat(mode="code", work_dir=str(project), approvals=True)
    server.script(call("bash", command="touch first"), call("bash", command="touch second"), "Done.")
    code.tell("Change it")
    code.answer("once")
    asked = code.read_until("approval").end
    (project / "mine").touch()
    code.send(type="approval.answer", session_id=code.session_id, id=asked["id"], decision="once")
    code.finish()
    code.say("/undo")
    assert [it.name for it in project.iterdir()] == ["mine"]


def test_a_delegates_work_is_the_turns_and_another_folder_is_named(code, server, home, project, tmp_path):
    home.create_agent("coder", "I code.")
    (other := tmp_path / "other").mkdir()
    server.script(
        *(call("delegate_to_agent", agent_name="coder", prompt="Here"), write("here.txt", "x\n"), "Did."),
        call("delegate_to_agent", agent_name="coder", prompt="There", workdir=str(other)),
        *(call("bash", command="touch there.txt"), "Did.", "Done."),
    )
    assert code.say("Change it").notices == "Changed 1 file +1, and 1 not covered"
    assert f"Not covered: {other} (outside the working folder)" in code.say("/undo").end["content"]
    assert not (project / "here.txt").exists() and (other / "there.txt").exists()


def test_the_commands_print_a_patch_that_applies_and_walk_back(code, server, project, cli, tree):
    states = [tree(project)]
    for command in ("echo three >> notes.txt", "echo new > 'a b.txt'; sed -i 1d notes.txt"):
        server.script(call("bash", command=command), "Done.")
        code.say("Change it")
        states.append(tree(project))
    patch = cli("session", "diff", code.session_id).stdout
    last = json.loads(cli("session", "diff", code.session_id, "--last", "--json").stdout)
    assert [file["path"] for file in last["files"]] == ["a b.txt", "notes.txt"]

    assert "--yes" in cli("session", "undo", code.session_id).output and tree(project) == states[2]
    for state in states[1::-1]:
        assert cli("session", "undo", code.session_id, "--yes").exit_code == 0
        assert tree(project) == state
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=project, check=True)
    assert tree(project) == states[2]


def test_a_task_is_undone_with_what_its_check_wrote(engine, server, project, cli, db):
    held = Reply("Done.", hold=server.gate())
    server.script(write("made.txt", "x\n"), held)
    started = cli("task", "add", "Make it", "--workdir", project, "--yes", "--check", "touch checked.txt")
    assert started.exit_code == 0, started.output
    wait_until(lambda: len(server.requests) == 2)
    assert "is running" in cli("inbox", "undo", 1, "--yes").output
    held.hold.set()
    wait_until(lambda: runs.get(db, 1).status == "success")

    assert "+++ b/made.txt" in cli("inbox", "diff", 1).stdout
    assert "checked.txt, made.txt" in cli("inbox", "undo", 1, "--yes").stdout
    assert not list(project.iterdir())


def test_a_task_in_its_callers_workspace_can_be_undone(chat, server, home, cli, db):
    agents.create_agent(db, home, "coder", "I code.", "lab/big")
    server.script(call("delegate_to_agent", agent_name="coder", prompt="Go", background=True), model="small")
    server.script(write("made.txt", "x\n"), "Done.", model="big")
    chat(yes=True).say("Hand it out")
    wait_until(lambda: runs.get(db, 1).status == "success")
    assert "made.txt" in cli("inbox", "undo", 1, "--yes").stdout and not list(home.workspace.iterdir())
