"""`task` and `inbox answer`."""

import json

import pytest

from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.store import agents, runs


def waits(db, run_id):
    wait_until(lambda: runs.get(db, run_id).status == "waiting")


def test_a_task_is_added_listed_spoken_to_answered_and_waited_for(home, engine, server, cli, db, tmp_path):
    agents.create_agent(db, home, "coder", "You write code.")
    server.script(call("bash", command="touch ok"), call("ask_user", question="Which?"))
    server.script(lambda it: it.results[-1])
    assert "No tasks yet" in cli("task", "ls").output
    added = cli(
        "task", "add", "-", "--agent", "coder", "--workdir", tmp_path, "--check", "ls ok", input="Make it"
    )
    assert (added.exit_code, added.stdout) == (0, "1\n")
    waits(db, 1)
    [row] = json.loads(cli("task", "ls", "--json").stdout)
    assert [row[key] for key in ("id", "agent", "from", "status")] == [1, "coder", "you", "waiting"]
    assert "cost_usd" in row
    assert json.loads(cli("task", "ls", "--json", "--agent", "main").stdout) == []
    shown = cli("task", "show", 1).output
    assert "touch ok" in shown and "wildgecu inbox answer 1 once|always|no" in shown
    assert "once its question is answered" in cli("task", "say", 1, "Be brief").output

    assert cli("inbox", "answer", 1).exit_code == 2
    assert "once, always or no" in cli("inbox", "answer", 1, "--text", "fine").stderr
    assert cli("inbox", "answer", 1, "ONCE").exit_code == 0
    wait_until(lambda: runs.get(db, 1).question.get("questions"))
    assert server.requests[1].prompt == "Be brief"
    assert "--text" in cli("inbox", "answer", 1, "once").stderr
    assert cli("inbox", "answer", 1, "--text", "Blue").exit_code == 0

    waited = cli("task", "wait", 1)
    assert (waited.exit_code, waited.stdout) == (0, "The user says: Blue\n")
    assert "success, checked" in waited.stderr and "success, checked" in cli("task", "ls").output
    assert json.loads(cli("inbox", "--json").stdout) == []
    before = runs.get(db, 1)
    for late in (("inbox", "answer", 1, "once"), ("task", "say", 1, "More"), ("task", "stop", 1)):
        refused = cli(*late)
        assert (refused.exit_code, "success" in refused.stderr) == (1, True)
    assert runs.get(db, 1) == before


def test_wait_exits_as_cron_test_does(engine, server, cli, db):
    server.script(Reply("Never.", hold=server.gate()))
    assert cli("task", "add", "Slow", "--timeout", "1s", "--wait").exit_code == 124
    failed = cli("task", "add", "Wrong", "--check", "exit 3", "--wait", "--json")
    assert (failed.exit_code, json.loads(failed.stdout)["checked"]) == (1, False)
    server.script(call("bash", command="true"))
    cli("task", "add", "Ask")
    waits(db, 3)
    assert "Stopped task 3" in cli("task", "stop", 3).output
    assert [cli("task", "wait", run_id).exit_code for run_id in (3, 9)] == [1, 126]


def test_a_task_that_cannot_begin_is_refused_with_the_cause(engine, cli, db, tmp_path):
    causes = {
        (" ",): "empty",
        ("Go", "--agent", "nobody"): "nobody",
        ("Go", "--workdir", tmp_path / "gone"): "not a folder",
        ("Go", "--timeout", "soon"): "soon",
        ("Go", "--allow", "bash(("): "bash((",
        ("Go", "--model", "nowhere/x"): "nowhere",
        ("Go", "--max-usd", "nan"): "max",
        ("Go", "--escalate"): "nothing to escalate to",
    }
    for arguments, cause in causes.items():
        refused = cli("task", "add", *arguments)
        assert refused.exit_code in (1, 2) and cause in refused.stderr, arguments
    assert not runs.tasks(db)


def test_a_task_that_no_engine_runs_says_so(home, cli, db):
    runs.claim(db, runs.Run("main", runs.TASK, "task", 0))
    assert all("No engine is running" in cli("task", *words).stderr for words in (["ls"], ["show", 1]))


@pytest.mark.parametrize("run_id", ["0", "7", "9" * 30, "x"])
def test_a_bad_id_is_named_and_starts_no_engine(home, cli, run_id):
    commands = ("task show", "task wait", "task stop", "task say", "inbox answer")
    for command, rest in zip(commands, ([], [], [], ["Hello"], ["once"]), strict=True):
        refused = cli(*command.split(), run_id, *rest)
        assert refused.exit_code and run_id in refused.stderr
    assert not home.pid_file.exists()
