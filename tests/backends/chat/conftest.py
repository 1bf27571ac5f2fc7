import pytest

from tests.support.calling import model_of

KEY = "sk-very-secret"
FORMATS = {
    "chat": {"provider": "groq", "model": "small", "path": "/v1"},
    "responses": {"provider": "openai", "api": "responses", "model": "gpt-6.1-sol"},
    "anthropic": {"provider": "anthropic", "model": "claude-fable-5-1"},
    "gemini": {"provider": "gemini", "model": "gemini-3.5-flash"},
    "ollama": {"provider": "ollama", "model": "qwen3", "path": "/v1"},
}


@pytest.fixture
def reach(providers):
    """A model of one format, at the stand-in."""

    def model(spoken, **settings):
        entry = {"api_key": KEY, **FORMATS[spoken], **settings}
        return model_of(base_url=providers.url + entry.pop("path", ""), **entry)

    return model


@pytest.fixture(params=FORMATS)
def spoken(request):
    return request.param
