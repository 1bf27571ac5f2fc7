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
