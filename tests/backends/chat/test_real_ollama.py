"""On the real Ollama, serving a small real model."""

import socket
import subprocess

import httpx
import pytest

from tests.support.calling import LOOK_UP, ask, model_of, request_of
from tests.support.real import MODEL, OLLAMA
from tests.support.waiting import wait_until
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import BackendError, ToolsRefused
from wildgecu_tui.backends.chat import backend, ollama
from wildgecu_tui.store.messages import Call, Message

pytestmark = [pytest.mark.real, pytest.mark.skipif(not OLLAMA, reason="installing Ollama needs micromamba")]

WITH_TOOLS = (
    "{{ .Tools }}{{ range .Messages }}[{{ .Role }}]{{ .Content }}"
    "{{ range .ToolCalls }}{{ .Function.Name }}{{ .Function.Arguments }}{{ end }}{{ end }}"
)


@pytest.fixture
def url(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        place = free.getsockname()
    env = {"HOME": str(tmp_path), "OLLAMA_HOST": f"127.0.0.1:{place[1]}", "OLLAMA_NO_CLOUD": "1"}
    quiet = {"env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(place) == 0

    with subprocess.Popen([OLLAMA, "serve"], **quiet) as server:
        try:
            wait_until(listening)
            for name, recipe in {
                "plain": f"FROM {MODEL}",
                "handy": f'FROM plain\nTEMPLATE """{WITH_TOOLS}"""',
            }.items():
                (tmp_path / "Modelfile").write_text(recipe)
                subprocess.run([OLLAMA, "create", name, "-f", tmp_path / "Modelfile"], check=True, **quiet)
            yield f"http://127.0.0.1:{place[1]}/v1"
        finally:
            server.terminate()


async def test_it_answers_drops_nothing_and_explains_its_refusals(url):
    def model(name, window=512):
        return model_of({"context_window": window}, provider="ollama", base_url=url, model=name)

    assert await registry.list_models(model("plain"), {}) == ["handy:latest", "plain:latest"]
    pieces = await ask(model("plain"), "Count to ten.", max_tokens=3, effort="high")
    assert (bool(pieces.streamed), pieces.spent.output_tokens) == (True, 3)
    assert ["effort: high" in pieces.notices[0], "length limit" in pieces.notices[1]] == [True, True]

    long = [Message(kind, "word " * 150) for kind in ("user", "assistant") * 2] + ["And?"]
    with pytest.raises(BackendError) as refusal:
        await ask(model("plain"), *long, max_tokens=1)
    assert refusal.value.failure == "overflow"
    assert (await ask(model("plain", 1024), *long, max_tokens=1)).spent.input_tokens > 600

    with pytest.raises(BackendError, match="`ollama pull absent`"):
        await ask(model("absent"))
    with pytest.raises(ToolsRefused):
        await anext(backend.stream(model("plain"), request_of(tools=[LOOK_UP])))

    called = Message("assistant", calls=[Call("a", "look_up", '{"word": "gecko"}')])
    request = request_of("Hi", called, Message("tool", "A lizard.", call_id="a"), tools=[LOOK_UP])
    body = ollama.request_body(model("handy", 1024), request) | {"stream": False, "_debug_render_only": True}
    shown = httpx.post(url.replace("/v1", "/api/chat"), json=body, timeout=60, trust_env=False).json()
    prompt = shown["_debug_info"]["rendered_template"]
    assert "Look a word up." in prompt
    assert '[assistant]look_up{"word":"gecko"}[tool]A lizard.' in prompt
