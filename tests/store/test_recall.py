import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.database import stored
from wildgecu_tui.store import db as database
from wildgecu_tui.store import search as searching
from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import connect, transaction
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.recall import MAX_CHARS, recall
from wildgecu_tui.store.search import search

MAY = datetime(2026, 5, 8, 12, tzinfo=UTC).timestamp()


def ask(db, question, agent="main", **more):
    return recall(db, question, agent, lambda at: datetime.fromtimestamp(at, UTC).date(), **more)


def talk(db, *texts, at=MAY, kind="chat"):
    turns = (Message("assistant" if n % 2 else "user", text, created_at=at) for n, text in enumerate(texts))
    return stored(db, "main", *turns, kind=kind)


def test_the_best_passage_comes_first_with_its_date_and_the_turns_around_it(db):
    talk(db, "Hello", "Which of the dentists did you book?", "Dr Okafor, on Friday.", "Good.", "Bye", "Bye!")
    talk(db, "I read a book.", at=MAY + 86400)
    assert ask(db, "Who is the dentist that I booked?") == (
        "[2026-05-08]\nuser: Hello\nyou: Which of the dentists did you book?\nuser: Dr Okafor, on Friday.\n"
        "you: Good.\n[2026-05-09]\nuser: I read a book."
    )
    assert ask(db, "dentist", "other") == ask(db, "zebra") == ask(db, "?!") == ""


def test_a_month_that_the_question_names_comes_first(db):
    talk(db, "The rent is 900.")
    talk(db, "The rent is 950.", at=MAY + 40 * 86400)
    firsts = [ask(db, question).splitlines()[0] for question in ("may I see the rent", "the rent in May")]
    assert firsts == ["[2026-06-17]", "[2026-05-08]"]


def test_a_long_turn_is_shown_where_it_matches_and_the_whole_has_a_limit(db):
    for n in range(40):
        talk(db, f"Note {n}. " + "Some filler. " * 300 + f"The gate code is {n}. " + "More filler. " * 300)
    found = ask(db, "gate code")
    assert len(found) <= MAX_CHARS
    assert found.count("The gate code is") >= 10


def test_a_rare_word_is_found_however_many_newer_turns_share_the_common_one(db, monkeypatch):
    monkeypatch.setattr(searching, "_MOST_SCORED", 30)
    with transaction(db):
        talk(db, "The invoice from Zanzibar is paid.")
        talk(db, *(f"Invoice {n} is paid." for n in range(200)))
    assert ask(db, "invoice Zanzibar unpaid").splitlines()[1] == "user: The invoice from Zanzibar is paid."


def test_a_job_s_reports_are_recalled_and_not_its_prompt_over_and_over(db):
    for day, report in enumerate(["Flour is low.", *["All is well."] * 30]):
        run = talk(db, f"Check the stock. It is day {day}.", report, at=MAY + day * 86400, kind="run")
        sessions.update(db, run, title="stock-check")
    found = ask(db, "stock")
    assert "[2026-05-08, run of stock-check]" in found and "you: Flour is low." in found
    assert found.count("All is well.") == 1


def test_a_delegate_s_answer_is_found_and_no_other_result(db):
    steps = [Message("user", "Find it", agent="main"), Message("assistant", "It is Kyoto.", agent="scout")]
    answer = Message("tool", "It is Kyoto.", steps=steps)
    session = stored(db, "main", answer, Message("tool", "Kyoto, says a page"))
    assert ask(db, "kyoto").splitlines()[1:] == ["scout: It is Kyoto."]
    assert [hit.snippet for hit in search(db, "kyoto")] == ["It is Kyoto."]
    sessions.delete(db, session.id)
    db.execute("INSERT INTO message_stems (message_stems, rank) VALUES ('integrity-check', 1)")
    assert ask(db, "kyoto") == ""


@pytest.mark.parametrize(
    ("said", "word", "absent", "question"),
    [
        ("I saw the dentist", "dentists", "dental", "Which dentists?"),
        ("我下周去杭州出差", "杭州", "州杭", "我什么时候去杭州？"),
        ("来週はiPhoneをコンビニで受け取る", "コンビニ iphon", "コンロ", "どのコンビニですか"),
        ("พรุ่งนี้ฉันจะไปเชียงใหม่กับแม่", "เชียงใหม่", "ภูเก็ต", "ไปเชียงใหม่เมื่อไหร่"),
        ("ខ្ញុំទៅភ្នំពេញថ្ងៃស្អែក", "ភ្នំពេញ", "សៀមរាប", "ភ្នំពេញ"),
        ("내일 서울에서 만나요", "서울", "부산", "서울은 언제?"),
        ("मैं कल किताब खरीदूँगा", "किताब", "दिल्ली", "कौन सी किताब?"),
    ],
)
def test_a_word_is_found_in_another_form_and_in_any_script(db, said, word, absent, question):
    talk(db, said)
    assert [hit.snippet for hit in search(db, word)] == [said]
    assert search(db, absent) == search(db, f"{word} {absent}") == []
    assert said in ask(db, question)


def test_a_word_is_found_at_every_letter_as_it_is_typed(db):
    talk(db, "We were running happily")
    for word in ("running", "happily"):
        assert all(search(db, word[:length]) for length in range(1, 8))


def test_no_text_is_a_query_and_all_text_can_be_recalled(db):
    @settings(max_examples=25)
    @given(st.text() | st.text('"*():^-+ ANDORNEAR杭ไ่\x02\x03'))
    def never_fails(text):
        talk(db, text * 150)
        assert len(ask(db, text)) <= MAX_CHARS

    never_fails()


@pytest.fixture
def released(empty_home, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(database, "_MIGRATIONS", database._MIGRATIONS[:4])
        with closing(connect(empty_home)) as old:
            old.executescript(
                """INSERT INTO sessions VALUES ('s1', 'main', 'chat', '', '', '', '', 0, '[]', '{}', 1, 1);
                INSERT INTO messages VALUES
                (1, 's1', 'user', 'primary', '我下周去杭州出差', '{"created_at": 1}'),
                (2, 's1', 'tool', 'primary', 'Two dentists', '{"created_at": 1, "steps": [{}]}')"""
            )
    return empty_home


@pytest.mark.parametrize("writable", [True, False])
def test_a_released_database_is_indexed_again(released, monkeypatch, writable):
    monkeypatch.setattr(os, "access", lambda _path, _mode: writable)
    with closing(connect(released)) as db:
        assert [len(search(db, word)) for word in ("杭州", "dentist")] == [1, 1]


def test_indexing_that_is_killed_leaves_the_old_database_and_is_done_next_time(released):
    killed = (
        "import os; from wildgecu_tui.home.home import Home; from wildgecu_tui.store import db\n"
        "db.spaced = lambda _: os.kill(os.getpid(), 9)\n"
        "db.connect(Home.locate())"
    )
    assert subprocess.run([sys.executable, "-c", killed]).returncode == -9
    with closing(sqlite3.connect(released.db_file)) as raw:
        assert raw.execute("PRAGMA user_version").fetchone() == (4,)
    with closing(connect(released)) as db:
        assert len(search(db, "杭州")) == 1
