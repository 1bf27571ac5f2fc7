"""Windows, tools and prices, as servers and files tell them."""

import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.calling import model_of
from wildgecu_tui.backends import prices, served
from wildgecu_tui.backends.base import Spent
from wildgecu_tui.home.home import Home


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200 if self.path in self.server.pages else 404)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.pages.get(self.path)).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as http:
        http.pages, http.asked, http.url = {}, [], f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def told(facts):
    return facts.context_window, facts.small, facts.has_tools


GUESS = (32_000, False, True)


@pytest.mark.parametrize(
    ("window", "more", "expected"),
    [
        (8192, {"chat_template_caps": {"supports_tools": False}}, (8192, True, False)),
        (16_385, {"chat_template": "{% if tools %}"}, (16_385, False, True)),
        (16_384, {"chat_template": "{{ messages }}"}, (16_384, True, False)),
        (0, {"chat_template": "{{ messages }}"}, GUESS),
        ("many", {}, GUESS),
        (8192, {"chat_template_caps": 7}, GUESS),
    ],
)
async def test_llama_cpp_is_asked_once(site, window, more, expected):
    site.pages["/props"] = {"default_generation_settings": {"n_ctx": window}, **more}
    model = model_of(url=site.url, model="mine")
    assert told(await prices.facts(model)) == told(await prices.facts(model)) == expected
    assert site.asked == ["/props"]


@pytest.mark.parametrize(
    ("trained", "shown", "entry", "expected"),
    [
        (8192, {"capabilities": ["completion"]}, {}, (8192, True, False)),
        (262_144, {"capabilities": ["completion", "tools"]}, {}, (32_768, False, True)),
        (262_144, {"parameters": "top_k  20\nnum_ctx    65536"}, {}, (65_536, False, True)),
        (262_144, {"remote_host": "https://ollama.example"}, {}, (262_144, False, True)),
        (262_144, {}, {"api": "chat"}, (4096, True, True)),
        (8192, {"capabilities": []}, {"info": {"context_window": 20_000}}, (20_000, False, False)),
    ],
)
async def test_ollama_tells_a_window_of_which_memory_allows_a_part(site, trained, shown, entry, expected):
    info = {"general.architecture": "qwen3", "qwen3.context_length": trained}
    site.pages["/api/show"] = {"model_info": info, **shown}
    assert (
        told(await prices.facts(model_of(provider="ollama", url=site.url, model="mine", **entry))) == expected
    )


async def test_openrouter_prices_what_the_table_lacks(site):
    pricing = {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000002"}
    new = {"id": "lab/new", "context_length": 64_000, "pricing": pricing, "supported_parameters": ["seed"]}
    varying = {"id": "lab/auto", "context_length": None, "pricing": {"prompt": "-1", "completion": "-1"}}
    site.pages["/api/v1/models"] = {"data": [new, varying]}

    async def facts(name):
        return await prices.facts(model_of(provider="openrouter", url=f"{site.url}/api", model=name))

    assert (await facts("deepseek/deepseek-v4-pro")).window_known and not site.asked
    assert told(await facts("lab/new")) == (64_000, False, False)
    assert (await facts("lab/new:nitro")).cost(Spent(2_000_000, 1_000_000, 1_000_000)) == pytest.approx(12.2)
    assert not (await facts("lab/auto")).window_known and len(site.asked) == 1


async def test_a_server_that_says_nothing_leaves_a_guess_and_is_waited_for_once(closed_port, monkeypatch):
    monkeypatch.setattr(served, "_NEAR_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for place in (closed_port, *[f"127.0.0.1:{silent.getsockname()[1]}"] * 2):
            assert told(await prices.facts(model_of(url=f"http://{place}", model="mine"))) == GUESS
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def gguf(window, template):
    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    fields = [
        text("general.architecture") + struct.pack("<I", 8) + text("llama"),
        text("llama.context_length") + struct.pack("<II", 4, window),
        text("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 2) + text("tools") + text("b"),
        text("tokenizer.ggml.scores") + struct.pack("<IIQ2f", 9, 6, 2, 0, 0),
        text("tokenizer.chat_template") + struct.pack("<I", 8) + text(template),
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(fields)) + b"".join(fields)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (gguf(8192, "{{ messages }}"), (8192, True, False)),
        (gguf(262_144, "{% if tools %}"), (16_384, True, True)),
        (gguf(8192, "{% if tools %}")[:-30], (16_384, True, False)),
    ],
    ids=["no tools", "tools", "cut short"],
)
async def test_an_embedded_model_is_described_by_its_file(tmp_path, content, expected):
    (tmp_path / "my.gguf").write_bytes(content)
    assert (
        told(await prices.facts(model_of(provider="embedded", model="my.gguf"), Home(tmp_path))) == expected
    )
