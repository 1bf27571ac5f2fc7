import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.telegram_server import Sent, message_problem
from wildgecu_tui.engine.telegram.api import entities
from wildgecu_tui.engine.telegram.markdown import from_markdown

PIECES = [
    *"*_`~[]()<>#|-\\!& \n\x1b",
    "**",
    "```",
    "\n\n",
    "1. ",
    "> ",
    "|-|",
    "word",
    "🦎",
    "&#0;",
    "é" * 1500,
]
PIECES += [
    "](https://a.example/b)",
    "](tg://user?id=1)",
    "🦎" * 1100,
    "\ud800",
    "**b** " * 60,
    "<https://a.example>",
]


def messages(markdown):
    parts = from_markdown(markdown).split()
    return [Sent(text=part.text, entities=[entity.to_dict() for entity in entities(part)]) for part in parts]


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("# Title\n\n- one\n  - two\n\n3. three\n4. four", "Title\n\n• one\n    • two\n\n3. three\n4. four"),
        ("> said\n> twice", "▎said\n▎twice"),
        ("<b>not bold</b> 2 * 3 * 4 a_b_c **open [link(", "<b>not bold</b> 2 * 3 * 4 a_b_c **open [link("),
        ("[notes](docs/a.md) [here](http://localhost:80)", "notes (docs/a.md) here (http://localhost:80)"),
        (
            "| a | long |\n|-|-|\n| **xyz** | [1](https://a.example) |",
            "a    long\nxyz  1 (https://a.example)",
        ),
        ("[unused]: https://a.example", "[unused]: https://a.example"),
        ("\x1b[31mred\x1b[0m", "red"),
    ],
)
def test_markdown_reads_as_it_was_meant(markdown, shown):
    assert [message.text for message in messages(markdown)] == [shown]


def test_styles_land_on_their_words_after_emoji():
    [sent] = messages("🦎🦎 **bold `code` *both*** [site](https://a.example) ~~gone~~")
    assert sent.styled("bold") == ["bold ", " ", "both"]
    assert (sent.styled("italic"), sent.styled("code")) == (["both"], ["code"])
    assert (sent.styled("text_link"), sent.styled("strikethrough")) == (["site"], ["gone"])


@pytest.mark.parametrize(
    "text", ["🦎" * 5000, "a" + "🦎" * 5000, "word " * 2000, "*" * 3000 + "x" + "*" * 3000]
)
def test_splitting_loses_nothing(text):
    sent = messages(text)
    assert len(sent) > 1
    assert not any(map(message_problem, sent))
    assert "".join(message.text for message in sent).replace(" ", "") == text.replace(" ", "")


def test_no_style_is_lost_to_the_limit_on_entities():
    sent = messages("**bold** and " * 250)
    assert not any(map(message_problem, sent))
    assert sum(len(message.styled("bold")) for message in sent) == 250


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_makes_messages_that_telegram_takes(pieces):
    sent = messages("".join(pieces))
    assert not any(map(message_problem, sent))
    assert sent or "word" not in pieces
