import shutil
import stat
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import SAMPLES
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.config import AgentConfig, Config, edit_config, load_config, section
from wildgecu_tui.home.entries import add_entry
from wildgecu_tui.home.files import FileError, write_text
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.yaml_edit import set_keys
from wildgecu_tui.home.yaml_read import decode

HAND_WRITTEN = """\
# Mine.
providers:
    lab: { type: openai,   base_url: "http://127.0.0.1:8080/v1" }    # the desktop
    gemini:
        api_key: env(GEMINI_API_KEY)

default_model:   lab/a   # for now
unknown_key: ~
tools: {bash: {max_timeout_seconds: 600},
        grep: {max_results: 200}}
agents:
- name: qwen
  url: http://127.0.0.1:8080
"""


@pytest.fixture
def load(empty_home):
    def load(text, **options):
        write_text(empty_home.config_file, text)
        return load_config(empty_home, **options)

    return load


def test_a_home_of_the_go_version_opens_as_it_is(go_home):
    before, warnings = go_home.config_file.read_bytes(), []
    config = load_config(go_home, warn=warnings.append)
    assert resolve(config, config.default_model).id == "gemini/gemini-2.5-flash"
    assert resolve(config, "offline").url == "http://localhost:11434/v1"
    assert (config.tools.bash.max_timeout_seconds, warnings) == (120, [])
    assert go_home.config_file.read_bytes() == before


def test_env_takes_the_environment_first_and_fails_only_when_needed(empty_home, load):
    write_text(empty_home.env_file, "A=file\nexport B='from file'\n")
    config = load("notify_urls: [env(A), 'x env(B) y', env(C)]", environ={"A": "shell"})
    assert config.notify_urls[:2] == ["shell", "x from file y"]
    with pytest.raises(UserError, match="C is not set"):
        env.needed(config.notify_urls[2])


def test_a_secret_is_saved_privately_beside_the_other_lines(empty_home):
    write_text(empty_home.env_file, "# keys\nA=1\nB=old")
    env.save_secret(empty_home, "B", "it's $A \\ #x")
    assert env.read_dotenv(empty_home) == {"A": "1", "B": "it's $A \\ #x"}
    assert empty_home.env_file.read_text().startswith("# keys\nA=1\n")
    assert stat.S_IMODE(empty_home.env_file.stat().st_mode) == 0o600


def test_an_unknown_key_is_a_warning_with_the_nearest(load):
    warnings = []
    load("max_steps: 3\ndefault_modle: x\n", warn=warnings.append)
    assert warnings[0].endswith("line 2: unknown key 'default_modle'. Did you mean 'default_model'?")


def test_values_mean_what_their_key_needs(load):
    config = load(
        "models: {4: 1.10, no: 007}\ndebug_claude_code: Yes\nfallback_models: one\nmax_steps: '5'\nbudget:\n"
    )
    assert config.models == {"4": "1.10", "no": "007"}
    assert (config.debug_claude_code, config.fallback_models, config.max_steps) == (True, ["one"], 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nproviders:\n\tlab: {}", "line 3: .*tab"),
        ("max_steps: 0", "line 1: 'max_steps' must be a whole number, from 1 up"),
        ("budget:\n  daily_usd: $5", "line 2: 'daily_usd' must be a number"),
        ("budget: {daily_usd: .nan}", "must be a number"),
        ("budget: {daily_usd: 2,50}", "2,50|comma"),
        ("budget: {daily_usd:5}", "space after"),
        ("agent: a\nagent: b", "line 2: 'agent' stands twice"),
        ("agents:\n  - url: x", "line 2: 'name' is missing"),
        ("```yaml\nagent: a\n```", "line 1: .*code fence"),
        ("models:\n  a:\u00a0x/y\n  b: x/z", "no-break space"),
        ("budget:\n\u00a0\u00a0daily_usd: 5", "line 2: .*no-break spaces"),
        ("models: [a", "not valid YAML"),
        ("a: " + "[" * 100_000, "nested too deeply"),
    ],
    ids=range(13),
)
def test_a_mistake_is_reported_with_its_path_and_line(load, text, message):
    with pytest.raises(FileError, match=f"wildgecu.yaml.*({message})"):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
        f"a: &a {'x' * 100_000}\nnotify_urls: [{'*a,' * 10_000}]\n",
        "budget: &a {<<: *a}\n",
    ],
    ids=["lists of lists", "a long text", "itself"],
)
def test_aliases_that_multiply_a_file_are_neither_read_nor_edited(empty_home, load, text):
    with pytest.raises(FileError, match="too many values"):
        load(text)
    with pytest.raises(FileError, match="too many values"):
        edit_config(empty_home, set_keys(theme="light"))


def test_a_file_that_is_too_deep_to_edit_says_so(empty_home):
    write_text(empty_home.config_file, f"a: {'[' * 400}{']' * 400}\n")
    with pytest.raises(FileError, match="nested too deeply"):
        edit_config(empty_home, set_keys(theme="light"))


def test_warnings_are_few_and_short(load):
    warnings = []
    load("".join(f"{'k' * 900}{n}: 1\n" for n in range(500)), warn=warnings.append)
    assert len(warnings) == 50 and "k" * 100 not in warnings[0]


@given(
    st.lists(
        st.sampled_from([*"\n:-[]{},&*!|>'\"#? ", "agents", "budget", "name", "<<", "a", "1", "\n  ", ": "])
    )
)
def test_any_text_gives_a_config_or_a_clear_error(pieces):
    with suppress(FileError):
        assert isinstance(decode("".join(pieces), Config, SAMPLES), Config)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_changing_one_key_changes_only_its_line(empty_home, newline):
    write_text(empty_home.config_file, HAND_WRITTEN.replace("\n", newline))
    edit_config(empty_home, set_keys(default_model="lab/b", theme="light"))
    old, new = HAND_WRITTEN.split("\n"), empty_home.config_file.read_bytes().decode().split(newline)
    assert [line.split() for line in new if line not in old] == [
        ["default_model:", "lab/b", "#", "for", "now"],
        ["theme:", "light"],
    ]
    assert len(new) == len(old) + 1


def test_a_nested_change_keeps_the_files_own_indentation(empty_home):
    write_text(empty_home.config_file, HAND_WRITTEN)
    edit_config(empty_home, lambda data: data["providers"]["gemini"].update(type="gemini"))
    assert empty_home.config_file.read_text().replace("        type: gemini\n", "") == HAND_WRITTEN


def test_a_file_of_comments_keeps_them_and_a_broken_one_is_left_alone(empty_home):
    write_text(empty_home.config_file, "# nothing yet")
    edit_config(empty_home, lambda data: section(data, "fallback_models", []).append("a"))
    assert empty_home.config_file.read_text() == "# nothing yet\nfallback_models:\n  - a\n"
    write_text(empty_home.config_file, "a: [")
    with pytest.raises(FileError):
        edit_config(empty_home, set_keys(theme="light"))
    assert empty_home.config_file.read_text() == "a: ["


def test_a_new_backend_keeps_its_key_out_of_the_config(empty_home):
    write_text(empty_home.config_file, HAND_WRITTEN)
    add_entry(
        empty_home, {"name": "far", "url": "https://example.test", "model": "m", "api_key": "sk-secret"}
    )
    text = empty_home.config_file.read_text()
    assert text.startswith(HAND_WRITTEN)
    assert "sk-secret" not in text
    assert resolve(load_config(empty_home), "far").access.api_key == "sk-secret"


def test_old_keys_are_migrated_once_with_comments_and_a_backup(empty_home):
    original = (SAMPLES / "legacy" / "wildgecu.yaml").read_text()
    write_text(empty_home.config_file, original, mode=0o600)
    config = load_config(empty_home)
    claude = resolve(config, "claude").access
    assert (config.agent, [entry.name for entry in config.agents]) == ("coder", ["coder", "haiku", "claude"])
    assert (claude.bin, claude.allowed_tools, claude.add_dirs) == (
        "~/bin/claude",
        ["Read", "Bash(git diff *)"],
        ["~/notes"],
    )
    text, backup = empty_home.config_file.read_text(), empty_home.root / "wildgecu.yaml.bak"
    assert all(
        kept in text for kept in ("# Written before", "# llama.cpp on the desktop", "env(BEDROCK_SECRET)")
    )
    assert "local_agent" not in text
    assert load_config(empty_home) == config
    assert (backup.read_text(), stat.S_IMODE(backup.stat().st_mode)) == (original, 0o600)


def test_old_and_new_keys_merge_and_the_new_win(empty_home, load):
    config = load(
        "local_agent: old\nagent: new\n"
        "# about the binary\nclaude_bin: /old  # pinned\nallowed_tools: [Read]\n"
        "local_agents: [{name: a, url: 'http://old', model: m}, {name: b, url: 'http://b'}]\n"
        "agents:\n  - {name: a, url: 'http://new'}\n  - {name: claude, provider: claude-cli, bin: /new}\n"
    )
    a, claude, b = config.agents
    assert (config.agent, a.url, a.model, b.name) == ("new", "http://new", "m", "b")
    assert (claude.bin, claude.allowed_tools) == ("/new", ["Read"])
    assert all(
        comment in empty_home.config_file.read_text() for comment in ("# about the binary", "# pinned")
    )


def test_old_keys_are_migrated_where_a_number_comes_from_a_variable(empty_home):
    write_text(empty_home.config_file, "claude_bin: mine\nmax_steps: env(STEPS)\n")
    config = load_config(empty_home, {"STEPS": "7"})
    assert (config.max_steps, config.agents[0].bin) == (7, "mine")
    assert "max_steps: env(STEPS)" in empty_home.config_file.read_text()


def test_a_read_only_file_is_migrated_in_memory(empty_home):
    empty_home.create()
    shutil.copy(SAMPLES / "legacy" / "wildgecu.yaml", empty_home.config_file)
    empty_home.config_file.chmod(0o444)
    assert load_config(empty_home).agent == "coder"
    assert "local_agent:" in empty_home.config_file.read_text()
    assert not (empty_home.root / "wildgecu.yaml.bak").exists()


MODELS = """
providers: {lab: {type: openai, base_url: "http://h:1"}, gemini: {type: gemini, base_url: "http://g"}}
models: {fast: quick, quick: lab/org/name, ping: pong, pong: ping}
agents:
  - {name: cli, provider: claude-cli}
  - {name: bare, url: "http://h:2/"}
  - {name: full, provider: openrouter, url: "http://h:3/api/v1", model: x/y}
  - {name: typo, url: "localhost:8080"}
model_info: {fast: {input_price: 1}}
"""


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ("fast", ("lab/org/name", "org/name", "http://h:1/v1")),
        ("gemini/flash", ("gemini/flash", "flash", "")),
        ("bare", ("bare", "", "http://h:2/v1")),
        ("full", ("full", "x/y", "http://h:3/api/v1")),
        ("claude", ("claude", "", "")),
    ],
)
def test_one_function_resolves_every_kind_of_reference(load, ref, expected):
    model = resolve(load(MODELS), ref)
    assert (model.id, model.name, model.url) == expected


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("fats", "Did you mean 'fast'"),
        ("lob/x", "Did you mean 'lab'"),
        ("ping", "circle"),
        ("typo", "http://"),
        ("", "init"),
    ],
)
def test_a_bad_reference_says_what_to_do(load, ref, message):
    with pytest.raises(UserError, match=message):
        resolve(load(MODELS), ref)


def test_the_primary_is_the_first_that_is_set(load):
    config = load(MODELS)
    assert primary_ref(config, AgentConfig()) == "bare"
    config.default_model = "default"
    assert primary_ref(config, AgentConfig()) == "default"
    config.agent = "agent"
    assert primary_ref(config, AgentConfig()) == "agent"
    assert primary_ref(config, AgentConfig(model="own")) == "own"
    assert primary_ref(config, AgentConfig(model="own"), "", "job") == "job"


def test_a_price_given_for_an_alias_holds_for_the_model_under_any_name(load):
    assert resolve(load(MODELS), "lab/org/name").info.input_price == 1
