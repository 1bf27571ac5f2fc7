"""`/model` and `/effort`, as text."""


def test_model_lists_prices_and_windows_and_names_a_provider_that_fails(configure, server, chat, closed_port):
    server.models = ["gpt-4o", *(f"own-{number:02}" for number in range(20))]
    lab, down = ({"type": "openai", "base_url": url} for url in (server.url, f"http://{closed_port}"))
    info = {"fast": {"input_price": 0.2, "output_price": 0.6, "context_window": 8192}}
    configure(providers={"lab": lab, "down": down}, models={"fast": "lab/own-00"}, model_info=info)
    session = chat()
    text = session.say("/model").end["content"]
    assert "| `fast` own-00 | $0.2 / $0.6 | 8k, small |" in text
    assert "| `lab/gpt-4o` | $2.5 / $10 | 128k |" in text and "| `lab/own-01` | free | ? |" in text
    assert "own-19" not in text and "`/model lab/` lists all" in text and "\ndown: " in text
    assert "own-19" in session.say("/model lab/").end["content"]


def test_effort_is_the_configs_then_the_sessions_and_a_flag_wins(configure, server, chat, cli):
    configure(model_info={"lab/small": {"effort": "low"}})
    session = chat()
    session.say("one")
    session.say("/effort HIGH")
    assert "medium" in session.say("/effort mediun").end["message"]
    session.say("two")
    assert cli("chat", "--session", session.session_id, "--effort", "max", "-p", "three").exit_code == 0
    session = chat(session.session_id)  # the first client has that turn's events yet to read
    session.say("/effort default")
    session.say("four")
    assert [request["reasoning_effort"] for request in server.requests] == ["low", "high", "max", "low"]


def test_a_model_in_a_file_goes_by_the_files_name(configure, server, chat, cli):
    configure(default_model="lab//srv/models/tiny.gguf")
    session = chat()
    session.say("hello")
    said = [session.say(command).end["content"].partition("\n\n|")[0] for command in ("/model", "/status")]
    for text in (*said, cli("usage").stdout, cli("agent", "list").stdout):
        assert "tiny.gguf" in text and "/srv" not in text
