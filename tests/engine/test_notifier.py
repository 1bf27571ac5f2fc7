import json
import socket

import pytest

from tests.support.engine import running_engine
from tests.support.jobs import add_job
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.store import once, runs

ANN, BOB = 1001, 1002


@pytest.fixture
def hooked(home, configure, webhook):
    configure(notify_urls=[webhook.url])
    return home


@pytest.fixture
def daemon(hooked):
    with running_engine(hooked) as running:
        yield running


def run_job(running, cli, name="report"):
    """Gives its exit code, once all that is to be sent has been."""
    code = cli("cron", "test", name).exit_code
    settle(running)
    return code


def settle(running):
    wait_until(lambda: not running.inside(lambda engine: engine.busy))


def titles(webhook):
    return [body["title"] for body in webhook.received]


def refuse(_request):
    return Reply("No such model", status=404)


@pytest.mark.parametrize(
    ("notify", "expected"),
    [
        ("always", ["✓ report (main)", "✗ report (main) failed"]),
        ("failure", ["✗ report (main) failed"]),
        ("never", []),
    ],
)
def test_the_notify_key_picks_what_is_sent(daemon, hooked, cli, server, webhook, notify, expected):
    add_job(hooked, "report", notify=notify)
    server.script("All is <b>well</b>.", "[SILENT]", refuse)
    assert [run_job(daemon, cli) for _ in range(3)] == [0, 0, 1]
    assert titles(webhook) == expected
    if notify == "always":
        assert [body["type"] for body in webhook.received] == ["success", "failure"]
        assert webhook.received[0]["message"] == "All is <b>well</b>."


def test_a_job_that_keeps_failing_is_told_once_a_day_and_anew_after_a_success(
    hooked, cli, server, webhook, db
):
    add_job(hooked, "report", notify="failure")
    server.respond = refuse
    for _restart in range(2):
        with running_engine(hooked) as running:
            run_job(running, cli)
            run_job(running, cli)
    assert len(webhook.received) == 1

    with running_engine(hooked) as running:
        db.execute("UPDATE done_once SET expires_at = expires_at - ?", (once.DAY,))
        run_job(running, cli)
        assert len(webhook.received) == 2
        server.script("Fine again.")
        run_job(running, cli)
        run_job(running, cli)
    assert len(webhook.received) == 3


def test_a_failure_that_reached_nobody_is_told_the_next_time(daemon, hooked, cli, server, webhook):
    add_job(hooked, "report")
    server.respond, webhook.status = refuse, 503
    run_job(daemon, cli)
    webhook.status = 200
    run_job(daemon, cli)
    run_job(daemon, cli)
    assert len(webhook.received) == 2


def test_a_blocked_or_long_run_says_which_command_goes_on(daemon, hooked, cli, server, webhook):
    add_job(hooked, "report")
    server.script(call("bash", command="date"), "I may not.", Reply("word " * 9000, chunk_size=9000))
    run_job(daemon, cli)
    run_job(daemon, cli)
    blocked, long = (body["message"] for body in webhook.received)
    assert "wildgecu inbox allow 1" in blocked
    assert "wildgecu inbox show 2" in long
    assert len(long) < 11_000


def test_failed_deliveries_are_shown_without_secrets_and_harm_nothing(
    home, configure, cli, webhook, telegram, pair, db, logged
):
    with socket.socket() as deaf:  # bound, so that nothing else can be listening there
        deaf.bind(("127.0.0.1", 0))
        down = f"json://ann:s3cret@127.0.0.1:{deaf.getsockname()[1]}/s3cret"
        urls = [webhook.url, down, "s3cret-nonsense", "http://127.0.0.1/s3cret", "env(NTFY_URL)"]
        configure(notify_urls=urls, **telegram.config)
        pair(ANN, BOB)
        telegram.blocked, webhook.status = {ANN}, 401
        add_job(home, "report")
        with running_engine(home) as running:
            assert run_job(running, cli) == 0

    [run] = runs.history(db)
    assert (run.status, run.unread) == ("success", True)
    assert (home.cron_results / run.result_file).exists()
    assert "You said" in telegram.chat(BOB)[0].text
    for cause in ("1 (json): The service answered with HTTP 401", "2 (json): The service did not answer"):
        assert cause in run.delivery_error
    for cause in ("3: Apprise cannot read", "jsons://", "NTFY_URL is not set", "1001: Telegram refused"):
        assert cause in run.delivery_error
    shown = cli("inbox", "show", run.id).output
    assert "HTTP 401" in shown
    assert "HTTP 401" in logged()
    assert "s3cret" not in shown + logged()


def test_a_spent_budget_is_told_once_for_each_limit_across_restarts(home, configure, webhook, wire):
    def refusals(tokens):
        configure(notify_urls=[webhook.url], budget={"daily_tokens": tokens})
        with running_engine(home) as running:
            client = wire().join(curate=False)
            statuses = [client.say(f"Prompt {number}").end["status"] for number in range(3)]
            settle(running)
        return statuses.count("budget")

    assert (refusals(100), refusals(100)) == (2, 3)
    assert titles(webhook) == ["! The budget of all agents is spent"]
    assert "Raise budget.daily_tokens" in webhook.received[0]["message"]
    assert refusals(200) == 2
    assert len(webhook.received) == 2


def test_a_worker_stays_until_it_has_delivered(home, configure, cli, webhook, telegram, pair):
    configure(notify_urls=[webhook.url], **telegram.config)
    pair(ANN)
    add_job(home.create_agent("scout", "You scout."), "report")
    with running_engine(home, "worker") as running:
        assert cli("cron", "test", "report", "--agent", "scout").exit_code == 0
        wait_until(lambda: not running.is_alive())
    assert titles(webhook) == telegram.chat(ANN)[0].styled("bold") == ["✓ report (scout)"]
    assert not telegram.called("getUpdates")


def test_a_delivery_that_a_stop_cuts_short_is_on_record(home, configure, cli, telegram, pair, monkeypatch):
    monkeypatch.setattr("wildgecu_tui.engine.telegram.api.RETRY_SECONDS", (600,))
    configure(**telegram.config)
    pair(ANN)
    telegram.fail("sendMessage", None)
    add_job(home, "report")
    with running_engine(home):
        cli("cron", "test", "report")
        wait_until(lambda: telegram.called("sendMessage"))
    [run] = json.loads(cli("cron", "runs", "--json").stdout)
    assert (run["status"], run["delivery_error"]) == ("success", "The engine stopped before this was sent.")


def test_the_way_to_a_long_report_survives_a_service_that_cuts_it(
    daemon, hooked, server, cli, webhook, monkeypatch
):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 160)
    add_job(hooked, "report")
    server.script("Short.", "Long. " * 100)
    run_job(daemon, cli), run_job(daemon, cli)
    short, long = (body["message"] for body in webhook.received)
    assert (
        short == "Short."
        and len(long) <= 160
        and long.startswith("In full: `wildgecu inbox show 2`\n\nLong.")
    )
