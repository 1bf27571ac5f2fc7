from itertools import count, pairwise

import pytest

from tests.support.documents import PNG, pdf
from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.support.telegram_server import TOKEN, Refusal
from tests.support.waiting import wait_until
from wildgecu_tui.home.telegram import MAX_PENDING, load_pairing, pairing_file
from wildgecu_tui.protocol.events import Approval, Question, WiderRule
from wildgecu_tui.store import sessions
from wildgecu_tui.store.sessions import of_telegram_user

ANN, BOB, EVE = 1001, 1002, 666


@pytest.fixture
def bot_home(home, configure, telegram, pair):
    configure(**telegram.config)
    pair(ANN, BOB)
    return home


@pytest.fixture
def bot(bot_home, logged):
    with running_engine(bot_home) as running:
        yield running


def ask(telegram, user, text):
    telegram.write(user, text)
    return telegram.wait_for(user, f"You said: {text}")


def ask_to_run(telegram, server, command):
    server.script(call("bash", command=command), lambda request: f"Result: {request.results[0]}")
    telegram.write(ANN, "Run it")
    return telegram.wait_for(ANN, "wants to use bash")


def test_a_stranger_gets_one_code_and_nothing_else_until_approved(bot, telegram, server, cli):
    for text in ("hello", "/status", "/start"):
        telegram.write(EVE, text)
    ask(telegram, ANN, "after the stranger")
    [line] = telegram.wait_for(EVE, "private").styled("code")
    assert len(telegram.chat(EVE)) == len(server.requests) == 1

    assert cli(*line.split()[1:]).exit_code == 0
    ask(telegram, EVE, "now I may")


def test_a_crowd_of_strangers_fills_neither_the_file_nor_the_chat(bot, bot_home, telegram):
    for stranger in range(1, 3 * MAX_PENDING):
        telegram.write(stranger, "let me in")
    ask(telegram, ANN, "still there?")
    wait_until(lambda: len(telegram.messages) == MAX_PENDING + 1)
    assert len(load_pairing(bot_home).pending) == MAX_PENDING


def test_groups_are_ignored_even_for_a_paired_user(bot, bot_home, telegram, server):
    telegram.write(ANN, "in a group", group=-5)
    telegram.write(EVE, "me too", group=-5)
    ask(telegram, ANN, "in private")
    assert len(telegram.messages) == len(server.requests) == 1
    assert not load_pairing(bot_home).pending


def test_each_user_has_their_own_conversation_across_restarts(bot_home, telegram, server, db):
    with running_engine(bot_home):
        ask(telegram, ANN, "apples")
        ask(telegram, BOB, "bananas")
    with running_engine(bot_home):
        ask(telegram, ANN, "more")
    assert "apples" in server.requests[-1].text
    assert "bananas" not in server.requests[-1].text
    assert sessions.latest(db, "main") is None


def test_new_begins_a_session_that_also_outlives_a_restart(bot_home, telegram, server):
    with running_engine(bot_home):
        ask(telegram, ANN, "apples")
        telegram.write(ANN, "/new@gecko_bot")
        ask(telegram, ANN, "pears")
    with running_engine(bot_home):
        ask(telegram, ANN, "more")
    assert "pears" in server.requests[-1].text
    assert "apples" not in server.requests[-1].text


def test_a_late_answer_from_the_old_session_does_not_undo_new(bot, telegram, server, db):
    for prompt in ("apples", "pears", "plums"):
        ask(telegram, ANN, prompt)
    old, gate = of_telegram_user(db, ANN), server.gate()
    server.script(Reply("A summary.", hold=gate))
    telegram.write(ANN, "/compact")
    telegram.write(ANN, "/new")
    telegram.wait_for(ANN, "New session")
    gate.set()
    telegram.wait_for(ANN, "are summarised")
    assert of_telegram_user(db, ANN) != old


def test_a_removed_session_is_replaced(bot, telegram, cli, db):
    ask(telegram, ANN, "apples")
    assert cli("session", "rm", of_telegram_user(db, ANN)).exit_code == 0
    ask(telegram, ANN, "pears")


def test_a_message_that_comes_again_after_a_crash_is_answered_once(bot_home, telegram, server):
    telegram.forgets = False
    with running_engine(bot_home):
        ask(telegram, ANN, "pay the bill")
    telegram.forgets = True
    with running_engine(bot_home):
        ask(telegram, ANN, "done?")
    assert [request.prompt for request in server.requests] == ["pay the bill", "done?"]


def test_update_ids_may_start_lower_after_a_quiet_week(bot, telegram):
    ask(telegram, ANN, "before")
    wait_until(lambda: not telegram.updates and "offset" not in telegram.called("getUpdates")[-1])
    telegram.update_ids = count(7)
    ask(telegram, ANN, "after")


def test_commands_are_answered_without_a_model(bot, telegram, server):
    answers = {
        "/start": "/stop – Stop",
        "/status": "Primary: lab/small",
        "/stop": "Nothing is running",
        "/stats": "Did you mean '/status'?",
        "/open coder": "in the app only",
    }
    for command, answer in answers.items():
        telegram.write(ANN, command)
        telegram.wait_for(ANN, answer)
    assert not server.requests
    assert "stop" in [entry["command"] for entry in telegram.called("setMyCommands")[0]["commands"]]


def test_forwarded_text_runs_no_command_and_a_voice_note_is_explained(bot, telegram):
    telegram.write(ANN, "/new", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "X"})
    telegram.wait_for(ANN, "You said: /new")
    telegram.write(ANN, voice=telegram.upload(b"...", duration=1))
    telegram.wait_for(ANN, "Only text, photos and documents")


def test_photos_and_documents_are_saved_and_attached(bot, bot_home, telegram, server):
    server.script("Seen one.", "Seen two.", "Seen three.")
    sizes = [telegram.upload(b"small", width=9, height=9), telegram.upload(PNG, width=90, height=90)]
    telegram.write(ANN, photo=sizes, caption="/new What are these?", media_group_id="7")
    telegram.write(ANN, photo=sizes, media_group_id="7")
    telegram.write(ANN, document=telegram.upload(pdf("Rent is due"), file_name="../../.env"))
    telegram.wait_for(ANN, "Seen two.")
    album, paper = server.requests[0], server.requests[-1]
    assert album.text.count("data:image/png") == 2 and "/new What are these?" in album.prompt
    assert "Rent is due" in paper.prompt and not bot_home.env_file.exists()

    telegram.write(ANN, document=telegram.upload(b"PK\0\0", file_name="a.zip"))
    telegram.write(ANN, document=telegram.upload(b"", file_name="huge.pdf") | {"file_size": 30 * 2**20})
    telegram.write(ANN, document={"file_id": "gone", "file_unique_id": "gone", "file_name": "lost.txt"})
    for said in ("Seen three.", "a.zip is binary", "up to 20 MiB", "lost.txt did not reach main"):
        telegram.wait_for(ANN, said)
    saved = {path.name for path in (bot_home.workspace / "telegram").iterdir()}
    assert saved == {"photo.jpg", "photo-2.jpg", "env", "a.zip"}


def test_a_split_paste_is_one_turn_and_a_link_keeps_its_address(bot, telegram, server):
    server.script("Read it.")
    link = {"type": "text_link", "offset": 6, "length": 4, "url": "https://example.test/a"}
    telegram.write(ANN, "x" * 4096)
    telegram.write(ANN, "y" * 3000)
    telegram.write(ANN, "😀 at here.", entities=[link])
    telegram.wait_for(ANN, "Read it.")
    whole = "x" * 4096 + "y" * 3000 + "\n😀 at here (https://example.test/a)."
    assert [request.prompt for request in server.requests] == [whole]


def test_a_reply_to_a_message_quotes_it_to_main(bot, telegram, server):
    result = {"message_id": 1, "date": 1, "chat": {"id": ANN, "type": "private"}, "text": "Rain\nat nine"}
    telegram.write(ANN, "How much?", reply_to_message=result)
    assert wait_until(lambda: server.requests)[0].prompt == "> Rain\n> at nine\n\nHow much?"


def test_a_message_that_the_library_cannot_read_holds_up_no_other(bot, telegram, logged):
    telegram.write(EVE, sticker={"from": "the future"})
    ask(telegram, ANN, "hello")
    assert "It is skipped" in logged()


def test_messages_sent_while_the_daemon_was_down_are_taken_in_order(bot_home, telegram):
    for text in ("first", "/new", "second"):
        telegram.write(ANN, text)
    with running_engine(bot_home):
        telegram.wait_for(ANN, "You said: second")
    assert telegram.chat(ANN)[0].text == "The reply in progress was stopped."


def test_a_turn_shows_typing_and_can_be_stopped(bot, telegram, server):
    server.script(Reply("never finished", hold=server.gate()))
    telegram.write(ANN, "Think hard")
    wait_until(lambda: server.requests and telegram.called("sendChatAction"))
    telegram.write(ANN, "/stop")
    telegram.wait_for(ANN, "Stopped.")
    ask(telegram, ANN, "again")


def test_a_failed_turn_says_why(bot, telegram, server):
    server.script(Reply("Bad key", status=401))
    telegram.write(ANN, "hello")
    telegram.wait_for(ANN, "the key was refused")
    telegram.write(ANN, "/retry")
    telegram.wait_for(ANN, "You said: hello")


def test_only_its_own_user_can_answer_an_approval_and_only_once(bot, bot_home, telegram, server):
    ask(telegram, BOB, "hello")
    card = ask_to_run(telegram, server, "echo '*made*' | tee proof")
    assert card.styled("pre") == ["echo '*made*' | tee proof"]
    yes = card.buttons["Yes, once"]
    assert "not waiting" in telegram.press(BOB, yes)
    assert "not waiting" in telegram.press(EVE, yes)
    assert not (bot_home.workspace / "proof").exists()

    assert telegram.press(ANN, yes) == ""
    telegram.wait_for(ANN, "Result: made")
    assert not telegram.wait_for(ANN, "→ Yes, once").buttons
    assert "not waiting" in telegram.press(ANN, yes)


def test_no_denies_the_call_and_a_message_meanwhile_steers(bot, bot_home, telegram, server):
    server.script(call("bash", command="touch proof"))
    telegram.write(ANN, "Run it")
    card = telegram.wait_for(ANN, "wants to use bash")
    telegram.write(ANN, "and then this")
    telegram.wait_for(ANN, "That comes next")
    telegram.press(ANN, card.buttons["No"])
    telegram.wait_for(ANN, "You said: and then this")
    assert len(server.requests) == 2
    assert not (bot_home.workspace / "proof").exists()


def test_a_long_command_is_shown_whole_before_its_buttons(bot, telegram, server):
    command = "echo " + "a" * 9000 + " && rm notes"
    ask_to_run(telegram, server, command)
    assert telegram.wait_for(ANN, "rm notes").buttons
    shown = "".join(piece for message in telegram.chat(ANN) for piece in message.styled("pre"))
    assert shown.replace(" ", "") == command.replace(" ", "")


def test_a_user_who_is_removed_from_the_file_loses_their_buttons(bot, bot_home, telegram, server, pair):
    card = ask_to_run(telegram, server, "touch proof")
    pair(BOB)
    assert "not waiting" in telegram.press(ANN, card.buttons["Always"])
    wait_until(lambda: not bot.inside(lambda engine: engine.sessions.busy))
    assert not (bot_home.workspace / "proof").exists()


def test_new_during_an_approval_leaves_no_turn_waiting(bot, telegram, server):
    ask_to_run(telegram, server, "true")
    telegram.write(ANN, "/new")
    assert not telegram.wait_for(ANN, "No longer waiting").buttons
    wait_until(lambda: not bot.inside(lambda engine: engine.sessions.busy))


def test_questions_are_answered_by_button_or_by_typing(bot, telegram, server, db):
    server.script(Reply("never finished", hold=server.gate()))
    telegram.write(ANN, "Ask me")
    wait_until(lambda: server.requests)
    session, questions = of_telegram_user(db, ANN), [Question("Colour?", ["Red", "Blue"]), Question("Name?")]
    asking = bot.inside(
        lambda engine: bot.loop.create_task(
            engine.sessions.find(session).approvals.ask(Approval("main", "ask", "", questions=questions))
        )
    )
    telegram.press(ANN, telegram.wait_for(ANN, "Colour?").buttons["Blue"])
    telegram.wait_for(ANN, "Name?")
    telegram.write(ANN, "Gus")
    wait_until(asking.done)
    assert asking.result().answers == {"Colour?": "Blue", "Name?": "Gus"}


def test_a_turn_taken_at_the_terminal_in_the_same_session_stays_there(bot, telegram, wire, db):
    ask(telegram, ANN, "from the phone")
    wire().join(of_telegram_user(db, ANN)).say("from the desk")
    ask(telegram, ANN, "phone again")
    assert len(telegram.chat(ANN)) == 2


def test_a_long_reply_arrives_whole_in_order_and_paced(bot, telegram, server, monkeypatch):
    monkeypatch.setattr("wildgecu_tui.engine.telegram.api.GAP_SECONDS", 0.1)
    lines = [f"🦎🦎 <b>line {number}</b> & more" for number in range(400)]
    server.script(Reply("```html\n" + "\n".join(lines) + "\n```\nThe end.", chunk_size=4000))
    telegram.write(ANN, "Write a lot")
    telegram.wait_for(ANN, "The end.")
    assert (
        "\n".join(piece for sent in telegram.chat(ANN) for piece in sent.styled("pre")).split("\n") == lines
    )
    times = [moment for method, _, moment in telegram.calls if method == "sendMessage"]
    assert min(later - earlier for earlier, later in pairwise(times)) >= 0.1
    assert all(sent["link_preview_options"] == {"is_disabled": True} for sent in telegram.chat(ANN))


def test_a_rate_limit_is_waited_out(bot, telegram):
    telegram.fail("sendMessage", Refusal(429, "Too Many Requests: retry after 1", retry_after=1))
    ask(telegram, ANN, "hello")
    refused, sent = [moment for method, _, moment in telegram.calls if method == "sendMessage"]
    assert sent - refused >= 1


def test_a_reply_whose_link_is_refused_arrives_plain(bot, telegram, server):
    telegram.fail("sendMessage", Refusal(400, "Bad Request: wrong HTTP URL"))
    server.script("See [the page](https://example.invalid/x).")
    telegram.write(ANN, "hello")
    assert "entities" not in telegram.wait_for(ANN, "See the page.")


def test_an_outage_loses_no_message_and_is_logged_without_the_token(bot, telegram, logged):
    telegram.fail("getUpdates", None, None, Refusal(502, f"Bad Gateway for /bot{TOKEN}/getUpdates"))
    telegram.fail("sendMessage", None, Refusal(500, "Internal Server Error"))
    ask(telegram, ANN, "hello")
    wait_until(lambda: "works again" in logged())
    assert "cannot be reached (Bad Gateway" in logged()
    assert TOKEN.partition(":")[2] not in logged()


def test_a_wrong_token_is_logged_once_and_mended_without_a_restart(
    bot_home, configure, telegram, logged, wire
):
    configure(**telegram.config | {"telegram_token": "4242:wrong-s3cret"})
    with running_engine(bot_home):
        wait_until(lambda: len(telegram.called("getMe")) > 2)
        assert wire().join().say("hello").text == "You said: hello"
        configure(**telegram.config)
        ask(telegram, ANN, "hello")
    assert logged().count("refused the bot's token") == 1
    assert "s3cret" not in logged()


def test_a_broken_pairing_file_holds_messages_back_until_it_is_mended(bot, bot_home, telegram, pair, logged):
    pairing_file(bot_home).write_text('{"allowed_users": [1001,]}')
    telegram.write(ANN, "hello")
    wait_until(lambda: "telegram.json, line 1" in logged())
    assert pairing_file(bot_home).read_text() == '{"allowed_users": [1001,]}'
    pair(ANN)
    telegram.wait_for(ANN, "You said: hello")


def test_a_worker_runs_no_bot_until_it_is_promoted(bot_home, telegram, wire):
    telegram.write(ANN, "hello")
    with running_engine(bot_home, "worker"):
        client = wire().join()
        client.say("at the desk")
        assert not telegram.calls
        client.command("promote")
        telegram.wait_for(ANN, "You said: hello")


def test_a_stopping_daemon_finishes_its_reply_and_leaves_new_messages_for_the_next(
    bot_home, telegram, server
):
    gate = server.gate()
    server.script(Reply("Just in time", hold=gate))
    with running_engine(bot_home) as running:
        telegram.write(ANN, "first")
        wait_until(lambda: server.requests)
        running.inside(lambda engine: engine.stop())
        telegram.write(ANN, "second")
        gate.set()
    assert [sent.text for sent in telegram.chat(ANN)] == ["Just in time"]
    with running_engine(bot_home):
        telegram.wait_for(ANN, "You said: second")


@pytest.fixture
def put_to_ann(bot, telegram, server, db):
    """Opens an approval in a turn of Ann's. Gives a function that waits for her answer."""

    def put(approval):
        server.script(Reply("never finished", hold=server.gate()))
        telegram.write(ANN, "Ask me")
        wait_until(lambda: server.requests)
        session = of_telegram_user(db, ANN)
        asking = bot.inside(
            lambda engine: bot.loop.create_task(engine.sessions.find(session).approvals.ask(approval))
        )
        return lambda: wait_until(asking.done) and asking.result()

    return put


def test_an_approval_is_widened_after_its_rule_is_shown(put_to_ann, telegram):
    wider = [WiderRule("all of git", "bash(git *)")]
    answer = put_to_ann(Approval("coder", "bash", "git gc", rule="bash(git gc)", wider=wider))
    telegram.press(ANN, telegram.wait_for(ANN, "coder wants to use bash").buttons["Wider: all of git"])
    telegram.press(ANN, telegram.wait_for(ANN, "bash(git *)").buttons["Always"])
    assert (answer().decision, answer().rule) == ("always", "bash(git *)")


def test_a_diff_too_large_for_telegram_is_only_denied_here_with_a_reason(put_to_ann, telegram):
    answer = put_to_ann(Approval("main", "write_file", "big", diff="+line\n" * 2000, rule="write_file(big)"))
    buttons = telegram.wait_for(ANN, "too large to show here").buttons
    assert list(buttons) == ["No", "No, and say why"]
    telegram.press(ANN, buttons["No, and say why"])
    telegram.wait_for(ANN, "Write why not")
    telegram.write(ANN, "Always")  # typed text is a reason, even if a button has the same words
    assert (answer().decision, answer().reason) == ("no", "Always")
