import os
import stat

import pytest

from tests.support import fake_claude
from tests.support.model_server import Reply
from tests.support.setup import files_with
from wildgecu_tui.cli.link import Link
from wildgecu_tui.engine.sources import in_order, ollama_url
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import load_config
from wildgecu_tui.home.env import read_dotenv
from wildgecu_tui.home.setup import Plan, Source, clean_key, clean_url
from wildgecu_tui.protocol.setup import CheckModel, FindSources, ListModels, MeasureDownload, SourceOffer
from wildgecu_tui.store.agents import give_soul

pytestmark = pytest.mark.usefixtures("sandbox_problem")

CONFIG = """\
# My providers
providers:
  gemini:
    type: gemini   # the paid one
    api_key: env(GEMINI_API_KEY)
    google_search: true
agent: gemini/old
mine: kept
"""


def found(home):
    with Link(home) as link:
        return {offer.title: offer for offer in link.call(FindSources(), list[SourceOffer]) if offer.found}


def test_nothing_is_found_on_a_bare_machine(new_home):
    assert found(new_home) == {}


def test_keys_ollama_and_the_cli_are_found_and_no_key_is_sent_back(new_home, ollama, monkeypatch, tmp_path):
    fake_claude.install(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GOOGLE_API_KEY", "secret-one")
    new_home.env_file.write_text("GROQ_API_KEY=secret-two\n")
    offers = found(new_home)
    assert list(offers) == ["Google Gemini", "Groq", "Ollama", "Claude Code"]
    assert offers["Ollama"].source == Source("ollama", ollama.url)
    assert "secret" not in repr(offers)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://localhost:11434/v1"),
        (":9000", "http://localhost:9000/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (' "box:9000" ', "http://box:9000/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box.example/llm/", "https://box.example/llm/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(host, url):
    assert ollama_url({"OLLAMA_HOST": host}) == url


def test_the_newest_preferred_model_comes_first_and_embeddings_are_left_out():
    models = in_order(["gpt-5.10", "gpt-5.9", "gpt-5.9-pro", "text-embedding-3", "a"], "openai")
    assert (models.names, models.suggested) == (["gpt-5.10", "gpt-5.9", "gpt-5.9-pro", "a"], "gpt-5.10")


@pytest.mark.parametrize("typed", [" sk-1\n", "'sk-1'", 'export OPENAI_API_KEY="sk-1"', "Bearer sk-1"])
def test_a_key_is_taken_as_it_gets_pasted(typed):
    assert clean_key(typed) == "sk-1"


@pytest.mark.parametrize("typed", ["box:8080/v1/", " http://box:8080/v1/chat/completions"])
def test_an_address_is_taken_as_it_gets_pasted(typed):
    assert clean_url(typed) == "http://box:8080/v1"


@pytest.mark.parametrize(
    "typed", ["", "a b", "ftp://box", "box:port", "http://me:hunter2@box", "box?key=hunter2"]
)
def test_a_bad_address_is_refused_without_being_repeated(typed):
    with pytest.raises(UserError, match="address") as caught:
        clean_url(typed)
    assert "hunter2" not in str(caught.value)


def test_an_existing_config_is_edited_in_place_and_the_key_goes_to_env_alone(empty_home):
    empty_home.create()
    empty_home.config_file.write_text(CONFIG)
    Plan(empty_home, Source("gemini", key="secret-one"), "new").save()
    assert empty_home.config_file.read_text() == CONFIG.replace("gemini/old", "gemini/new")
    assert files_with(empty_home, "secret-one") == [".env"]
    assert stat.S_IMODE(empty_home.env_file.stat().st_mode) == 0o600


def test_a_typed_key_wins_over_a_stale_one_in_the_shell(empty_home, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "stale")
    Plan(empty_home, Source("groq", key="fresh"), "m").save()
    assert load_config(empty_home).providers["groq"].api_key == "fresh"


@pytest.mark.parametrize("copy", [True, False])
def test_a_key_of_the_shell_is_copied_only_when_it_was_offered_so(empty_home, monkeypatch, copy):
    monkeypatch.setenv("GROQ_API_KEY", "secret-one")
    Plan(empty_home, Source("groq", key="env(GROQ_API_KEY)", copy_key=copy), "m").save()
    assert read_dotenv(empty_home) == ({"GROQ_API_KEY": "secret-one"} if copy else {})
    assert "api_key: env(GROQ_API_KEY)" in empty_home.config_file.read_text()


def test_another_server_gets_a_name_and_a_key_of_its_own(empty_home):
    urls = ["http://one/v1", "http://two/v1", "http://one"]
    refs = [Plan(empty_home, Source("openai", url, f"key-{url[7:10]}"), "m").save() for url in urls]
    assert refs == ["server/m", "server-2/m", "server/m"]
    assert [it.api_key for it in load_config(empty_home).providers.values()] == ["key-one", "key-two"]


def test_a_model_file_is_saved_with_its_whole_path(empty_home, tmp_path, monkeypatch):
    (tmp_path / "my model.gguf").touch()
    monkeypatch.chdir(tmp_path)
    assert Plan(empty_home, Source("embedded"), "my model.gguf").save() == f"local/{tmp_path}/my model.gguf"


def test_a_soul_does_not_bring_back_an_agent_that_was_removed(empty_home):
    agent = empty_home.create_agent("ada", "Old")
    agent.delete_folder()
    with pytest.raises(UserError, match="no agent named 'ada'"):
        give_soul(agent, "New")
    assert not agent.folder.exists()


def test_the_first_word_passes_the_test_and_the_call_is_recorded(link, server, db):
    server.script(Reply("OK, and a great deal more", hold=server.gate(), hold_after=1))
    link.call(CheckModel(Source("openai", name="lab"), "big"))
    assert list(map(tuple, db.execute("SELECT model, purpose FROM usage"))) == [("lab/big", "check")]


def test_a_proxy_in_dotenv_holds_for_listing_and_downloading_models(link, home, monkeypatch):
    home.env_file.write_text("https_proxy=ftp://unusable\n")
    monkeypatch.setenv("HF_ENDPOINT", "https://hub.test")
    server = Source("openai", "https://models.test/v1")
    for command in (ListModels(server), MeasureDownload("some/model")):
        with pytest.raises(UserError, match="https_proxy is not a proxy's address"):
            link.call(command)


def test_a_fallback_does_not_pass_the_test_for_a_model_that_is_down(link, configure, server):
    configure(fallback_models=["lab/big"])
    with pytest.raises(UserError, match="no answer"):
        link.call(CheckModel(Source("ollama", f"http://{os.environ['OLLAMA_HOST']}"), "m"))
    assert not server.requests
