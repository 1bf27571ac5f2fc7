from hypothesis import given
from hypothesis import strategies as st

from wildgecu_tui.backends.memo import Memo
from wildgecu_tui.store.messages import Message


def shout(message, mark):
    return message.content.upper() + mark


@given(st.lists(st.tuples(st.text("ab", max_size=4), st.sampled_from("!?"))))
def test_it_gives_what_working_it_all_out_again_would(requests):
    memo = Memo()
    for letters, mark in requests:
        messages = [Message("user", letter, created_at=0) for letter in letters]
        assert memo.map(shout, messages, mark) == [shout(message, mark) for message in messages]


def test_a_history_that_grows_is_worked_on_once():
    memo, messages, worked = Memo(), [], []
    for word in ("one", "two", "three"):
        messages.append(Message("user", word))
        memo.map(worked.append, messages)
    assert worked == messages
