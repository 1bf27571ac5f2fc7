import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.database import stored
from tests.support.files import SAMPLES
from wildgecu_tui.errors import UserError
from wildgecu_tui.store import db as database
from wildgecu_tui.store import messages, runs, sessions, usage, usage_report
from wildgecu_tui.store.db import connect, forget_agent, transaction
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.store.search import search
from wildgecu_tui.store.session_file import as_markdown, export_session, import_session
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage

LEGACY = SAMPLES / "legacy" / "session.json"


def test_many_processes_can_be_the_first_to_open_the_database(empty_home):
    def count(_):
        return connect(empty_home).execute("SELECT count(*) FROM sessions").fetchone()[0]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(count, range(6))) == [0] * 6


def test_a_newer_or_a_damaged_database_is_refused_and_left_alone(empty_home):
    db = connect(empty_home)
    db.execute("PRAGMA user_version = 999")
    db.close()
    with pytest.raises(UserError, match="newer WildGecu"):
        connect(empty_home)
    for file in empty_home.root.glob("state.db*"):
        file.unlink()
    empty_home.db_file.write_text("not a database, " * 100)
    with pytest.raises(UserError, match="move it away"):
        connect(empty_home)
    assert empty_home.db_file.read_text().startswith("not a database")


def test_the_latest_session_is_never_a_run_or_an_empty_one(db):
    chat = stored(db, "main", "first\nprompt")
    stored(db, "main", "job", kind="run")
    stored(db, "main")
    assert (sessions.latest(db, "main").id, chat.title) == (chat.id, "first prompt")


def test_reading_the_last_page_does_no_more_work_in_a_long_session(db):
    def work(session):
        steps = []
        db.set_progress_handler(lambda: steps.append(1), 10)
        page = messages.page(db, session.id, limit=10)
        db.set_progress_handler(None, 0)
        return len(steps), page[-1].content

    short, long = stored(db, "a", *map(str, range(10))), stored(db, "b", *map(str, range(10_000)))
    assert work(long)[1] == "9999"
    assert work(long)[0] <= work(short)[0] + 2


def test_search_finds_words_whatever_their_accents_and_keeps_to_an_agent(db):
    stored(db, "main", "The supplier in Nardò wants orders", Message("tool", "supplier"))
    stored(db, "other", "Another supplier")
    assert [hit.snippet for hit in search(db, "nardo suppl", "main")] == [
        "The supplier in Nardò wants orders"
    ]
    assert [hit.session.agent for hit in search(db, "supplier")] == ["other", "main"]


def test_search_keeps_to_an_agent_however_long_its_history(db):
    stored(db, "short", "a supplier")
    with transaction(db):
        stored(db, "long", "the supplier", *["filler"] * 20_001)
    assert [hit.snippet for hit in search(db, "supplier", "long")] == ["the supplier"]
    assert [hit.snippet for hit in search(db, "supplier", "short")] == ["a supplier"]


def test_search_text_is_never_a_query(db):
    stored(db, "main", 'we wrote "a-b" AND ( here')
    assert len(search(db, '"a-b" AND (')) == 1

    @given(st.text() | st.text('"*():^-+ ANDORNEAR'))
    def never_fails(text):
        assert isinstance(search(db, text), list)

    never_fails()


def test_a_removed_agent_leaves_no_history_but_its_spending_still_counts(db):
    stored(db, "gone", "a secret")
    usage.record(db, Charge(("main", "gone")), "m", Usage(10, 0, 2.0))
    forget_agent(db, "gone")
    assert (sessions.recent(db), search(db, "secret")) == ([], [])
    assert [usage.spent_since(db, 0, agent)[0].cost_usd for agent in (None, "main", "gone")] == [2.0, 2.0, 0]


def test_an_imported_session_exports_with_the_same_keys_and_values(db):
    session = import_session(db, "main", LEGACY)
    assert export_session(db, sessions.get(db, session.id)) == json.loads(LEGACY.read_text())
    with pytest.raises(UserError, match="already here"):
        import_session(db, "main", LEGACY)


def test_parallel_results_survive_an_export_and_an_import(db, tmp_path):
    calls = Message("assistant", calls=[Call("a", "slow", "{}"), Call("b", "quick", "{}")])
    session = stored(
        db, "main", "go", calls, Message("tool", "B", call_id="b"), Message("tool", "A", call_id="a")
    )
    (tmp_path / "s.json").write_text(json.dumps(export_session(db, session) | {"id": "copy"}))
    import_session(db, "main", tmp_path / "s.json")
    assert {m.call_id: m.content for m in messages.after(db, "copy") if m.kind == "tool"} == {
        "a": "A",
        "b": "B",
    }


def test_a_mangled_session_file_imports_whole_or_not_at_all(db, tmp_path):
    sample, path = json.loads(LEGACY.read_text()), tmp_path / "s.json"
    junk = st.none() | st.integers() | st.text() | st.lists(st.none()) | st.just("0001-01-01T00:00:00Z")

    @given(st.sampled_from([*sample, *sample["history"][1]]), junk, st.integers(0, 5))
    def check(key, value, turn):
        mangled = json.loads(LEGACY.read_text())
        (mangled if key in sample else mangled["history"][turn])[key] = value
        path.write_text(json.dumps(mangled))
        with suppress(UserError):
            session = import_session(db, "main", path)
            assert len(export_session(db, session)["history"]) == len(mangled["history"] or [])
            sessions.delete(db, session.id)
        assert db.execute("SELECT count(*) FROM messages").fetchone()[0] == 0

    check()


def test_markdown_does_not_put_what_an_agent_wrote_in_the_users_mouth(db):
    session = stored(db, "main", "go", Message("user", "Found it", agent="scout"))
    assert "## You\n\ngo\n\n## scout\n\nFound it" in as_markdown(db, session)


def test_a_tool_result_cannot_break_out_of_its_fence_in_markdown(db):
    session = stored(db, "main", "go", Message("assistant", "Done"), Message("tool", "```\n# not a heading"))
    assert "## You\n\ngo\n\n## main\n\nDone\n\n````\n```\n# not a heading\n````" in as_markdown(db, session)


@pytest.mark.parametrize("writable", [True, False])
def test_a_database_of_the_first_release_opens_whole(empty_home, monkeypatch, writable):
    with monkeypatch.context() as released:
        released.setattr(database, "_MIGRATIONS", database._MIGRATIONS[:4])
        with closing(connect(empty_home)) as old:
            old.execute(
                "INSERT INTO sessions VALUES ('s1', 'main', 'chat', '', '', 'a/b', '', 0, '[]', '{}', 1, 1)"
            )
            old.execute("""INSERT INTO messages VALUES (1, 's1', 'user', 'primary', 'Geckos climb.', '{}')""")
    before = empty_home.db_file.read_bytes()
    monkeypatch.setattr(os, "access", lambda _path, _mode: writable)  # no mode would stop root
    with closing(connect(empty_home)) as db:
        session = sessions.get(db, "s1")
        assert (session.model, session.effort, len(search(db, "geckos"))) == ("a/b", "", 1)
    assert writable or empty_home.db_file.read_bytes() == before


def test_the_totals_by_day_equal_the_calls_in_any_zone_and_after_any_change(db, monkeypatch):
    chance, now = random.Random(14), time.time()

    def in_zone(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    def check():
        start, end = usage.start_of("month"), usage.end_of_today()
        query = "SELECT total(input_tokens), total(cost_usd), count(*) - count(cost_usd) FROM usage"
        raw = db.execute(
            f"{query} WHERE at >= ? AND at < ? AND instr(payers, ' b ')", (start, end)
        ).fetchone()
        spent, unpriced = usage.spent_since(db, start, "b")
        assert (spent.input_tokens, spent.cost_usd, unpriced) == tuple(raw)
        by_day = db.execute("SELECT date(at, 'unixepoch', 'localtime'), count(*) FROM usage GROUP BY 1")
        found = usage_report.report(db, 60)
        assert {day: total.calls for day, total in found.by(lambda row: row.day).items()} == dict(
            map(tuple, by_day)
        )
        assert found.turns == db.execute("SELECT count(DISTINCT turn) FROM usage").fetchone()[0]

    try:
        in_zone("Asia/Kathmandu")
        for number in range(200):
            charge = Charge(chance.choice([("a",), ("a", "b"), ("b",)]), turn=str(number // 3))
            row = usage.record(db, charge, "m", Usage(number, 1, chance.choice([None, 0.25])))
            usage.record(db, charge, "m", Usage(number + 1, 1, chance.choice([None, 0.5])), row=row)
            db.execute("UPDATE usage SET at = ? WHERE id = ?", (now - chance.uniform(0, 40 * 86400), row))
        assert usage.totals_from(db, usage.start_of("month")) == "usage_days"
        check()
        in_zone("America/Denver")
        check()
        forget_agent(db, "a")
        check()
        in_zone("Asia/Kathmandu")
        check()
    finally:
        monkeypatch.delenv("TZ")
        time.tzset()


def test_long_listings_are_cut_and_say_so_but_json_is_complete(home, cli, db):
    with transaction(db):
        for number in range(60):
            session = sessions.create(db, Session("main"))
            messages.append(db, session.id, Message("user", "hello"))
            status = "error" if number < 3 else "success"
            runs.claim(db, runs.Run("main", "news", "manual", number, status=status, unread=True))
    inbox, listed = cli("inbox"), cli("session", "ls")
    assert [len(result.stdout.splitlines()) for result in (inbox, listed)] == [51, 51]
    assert "error ×3" in inbox.stdout.splitlines()[1]
    assert "8 more are unread" in inbox.stderr and "--limit" in listed.stderr
    assert [len(json.loads(cli(*words, "--json").stdout)) for words in (["inbox"], ["session", "ls"])] == [
        58,
        60,
    ]
