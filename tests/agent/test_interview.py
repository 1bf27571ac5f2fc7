import pytest

from tests.support.model_server import Reply
from tests.support.setup import DRAFT, SOUL
from wildgecu_tui.agent.prompt import instructions
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import souls
from wildgecu_tui.home.souls import SoulDraft
from wildgecu_tui.protocol.events import Chunk
from wildgecu_tui.protocol.setup import Interview, InterviewAnswer, InterviewReply, improvise

pytestmark = pytest.mark.usefixtures("sandbox_problem")


def turn(link, interview, **options):
    """Takes one, and gives the text that was streamed."""
    events = []
    interview.hear(link.call(interview.next_turn(**options), InterviewReply, on_event=events.append))
    return "".join(event.content for event in events if isinstance(event, Chunk))


def answered(name="scout", **fields):
    return Interview(name, exchanges=[InterviewAnswer("What am I for?", "Battery rules")], **fields)


def test_the_model_leads_with_no_tools_and_hands_over_a_draft(link, server, monkeypatch):
    monkeypatch.setenv("LANG", "it_IT.UTF-8")
    server.script("Ciao! A che cosa servo?", f"Grazie!\n\n{DRAFT}")
    interview = Interview("scout", "lab/big")
    assert turn(link, interview) == interview.question == "Ciao! A che cosa servo?"
    interview.answer("Le norme sulle batterie")
    assert turn(link, interview) == "Grazie!"
    assert interview.draft == SoulDraft(SOUL, "Follows battery rules", "Look for new battery rules.")
    request = server.requests[-1]
    assert (request["model"], request.tools, request.prompt) == ("big", [], "Le norme sulle batterie")
    assert "You are scout" in request.system
    assert "it_IT" in request.system
    assert not (link.home.root / "agents").exists()


@pytest.mark.parametrize(
    "reply",
    [
        DRAFT,
        f"```xml\n{DRAFT}\n```",
        f"< NEW_SOUL >{SOUL}</ NEW_SOUL >",
        f"<new\\_soul>{SOUL}</new\\_soul>",
        f"<new_soul>\n```markdown\n{SOUL}\n```\n</new_soul>",
        f"<new_soul>{SOUL}",
        f"<description>First</description><new_soul>{SOUL}<first_job>Unclosed",
        f"<think>I should use <new_soul> now.</think>\n{DRAFT}",
    ],
    ids=range(8),
)
def test_no_tag_is_shown_however_it_is_written_or_split(link, server, reply):
    for size in (1, 7):
        server.script(Reply(reply, chunk_size=size))
        interview = answered()
        assert turn(link, interview) == ""
        assert interview.draft.soul == SOUL


def test_text_that_only_looks_like_a_tag_is_shown(link, server):
    question = "Under <5 ms, with `<b>` and [bold]? Or `code`"
    server.script(Reply(question, chunk_size=1))
    assert turn(link, Interview("scout")) == question


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Nice. More?",
        "blah " * 2000,
        "<new_soul>…</new_soul>",
        "<new_soul>That is a great start.\n\nCan you tell me more about what you need?</new_soul>",
        instructions("interview").partition("else:")[2],
    ],
    ids=["silent", "asks for ever", "rambles", "empty draft", "drafts a question", "copies its prompt"],
)
def test_a_weak_model_still_ends_in_a_soul_made_of_the_answers(link, server, reply):
    server.respond = lambda request: Reply(reply, chunk_size=100)
    interview, answers = Interview("scout"), []
    turn(link, interview)
    while not interview.drafted:
        assert "?" in interview.question
        assert "<" not in interview.question
        answers.append(f"Answer {len(answers)}")
        interview.answer(answers[-1])
        turn(link, interview)
    assert 3 <= len(answers) <= 6
    assert all(answer in interview.draft.soul for answer in answers)
    assert "blah" not in interview.draft.soul
    assert interview.draft.description == "Answer 0"


def test_a_draft_before_any_answer_is_not_taken(link, server):
    server.script(DRAFT)
    interview = Interview("scout")
    assert turn(link, interview) == "What am I for?"
    assert not interview.drafted


def test_finishing_asks_for_the_draft_at_once(link, server):
    server.script(DRAFT)
    interview = answered(question="And my manner?")
    turn(link, interview, finish=True)
    assert "Write your soul now" in server.requests[0].prompt
    assert interview.draft.soul == SOUL


def test_a_revision_starts_from_the_edited_draft_and_a_weak_one_keeps_it(link, server):
    interview = answered()
    interview.hear(interview.improvise())
    interview.draft.soul += "\n- My own edit"
    interview.answer("Be funnier")
    turn(link, interview)
    assert "My own edit" in server.requests[0].system
    assert [interview.draft.soul.count(text) for text in ("Battery rules", "My own edit", "Be funnier")] == [
        1
    ] * 3


def test_what_is_typed_after_a_failed_call_joins_the_last_answer(link, server):
    server.script(Reply("No", status=400), "Anything else?")
    interview = answered()
    with pytest.raises(UserError, match="refused"):
        turn(link, interview)
    interview.answer("In the EU")
    turn(link, interview)
    assert server.requests[-1].prompt == "Battery rules\n\nIn the EU"


def test_a_new_agent_is_charged_to_main_and_an_existing_one_to_itself(link, server, db):
    link.home.create_agent("old", "Old", "lab/big")
    link.home.memory_file.write_text("MAIN-MARKER")
    turn(link, answered("scout"))
    turn(link, answered("old"))
    rows = db.execute("SELECT agent, model, purpose FROM usage").fetchall()
    assert list(map(tuple, rows)) == [("main", "lab/small", "interview"), ("old", "lab/big", "interview")]
    assert not any("MAIN-MARKER" in request.text for request in server.requests)


def test_a_spent_budget_stops_the_interview(link, server):
    link.home.agent_config_file.write_text("budget: {daily_tokens: 50}\n")
    turn(link, answered())
    with pytest.raises(UserError, match=r"budget\.daily_tokens"):
        turn(link, answered())
    assert len(server.requests) == 1


@pytest.mark.parametrize("template", souls.TEMPLATES)
def test_each_template_is_whole(template):
    draft = souls.from_template(template, "ada")
    assert draft.soul.startswith("# ada\n\nYou ")
    assert draft.description
    assert draft.first_job


@pytest.mark.parametrize("words", [30, 80])
def test_a_draft_of_the_answers_holds_a_long_question_whole_or_not_at_all(words):
    question = f"Which {'thing ' * words}matters?"
    soul = improvise("main", [InterviewAnswer(f"Hello. {question}", "Tea")], "").draft.soul
    assert soul.endswith(f"- *{question}* Tea" if words == 30 else "\n- Tea")
