import asyncio
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from tests.support.calling import ask, model_of
from wildgecu_tui import network
from wildgecu_tui.access.policy import Policy
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.embedded import hub
from wildgecu_tui.engine import sources
from wildgecu_tui.engine.telegram.account import Account
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config, McpServer
from wildgecu_tui.tools import download
from wildgecu_tui.tools.mcp.servers import McpServers

PROXY = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("url", "env", "expected"),
    [
        ("https://a.test/x", {}, None),
        ("https://a.test/x", {"HTTPS_PROXY": "proxy.test:3128"}, PROXY),
        ("http://a.test/x", {"HTTPS_PROXY": PROXY}, None),
        ("https://a.test", {"https_proxy": PROXY, "HTTPS_PROXY": "http://other.test"}, PROXY),
        ("https://a.test", {"all_proxy": "socks5://s.test:1080"}, "socks5://s.test:1080"),
        ("https://a.test", {"ALL_PROXY": "socks://s.test:1080/"}, "socks5://s.test:1080/"),
        ("https://a.test", {"all_proxy": "socks5://s.test", "https_proxy": PROXY}, PROXY),
        ("http://localhost:11434", {"all_proxy": PROXY}, None),
        ("http://127.0.0.2", {"all_proxy": PROXY}, None),
        ("http://[::1]:80", {"all_proxy": PROXY}, None),
    ],
)
def test_the_proxy_comes_from_the_given_environment(url, env, expected):
    assert network.proxy_for(url, env) == expected


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("corp.test", "https://llm.corp.test", "https://notcorp.test"),
        ("x.test, .corp.test", "https://corp.test", "https://y.test"),
        ("*.CORP.test", "https://llm.corp.test.", "https://corp.test.evil.test"),
        ("gpu:8000", "http://gpu:8000", "http://gpu:8001"),
        ("10.0.0.0/8", "http://10.1.2.3:8000", "http://11.1.2.3"),
        ("fd00::/8,[fc00::1]", "http://[fc00::1]", "http://[fc00::2]"),
    ],
)
def test_no_proxy_takes_domains_ports_and_ranges(no_proxy, direct, proxied):
    env = {"all_proxy": PROXY, "NO_PROXY": no_proxy}
    assert (network.proxy_for(direct, env), network.proxy_for(proxied, env)) == (None, PROXY)
    assert network.proxy_for(proxied, env | {"no_proxy": "*"}) is None


@pytest.mark.parametrize("value", ["socks4://me:secret@s.test", "http://me:secret@s.test:port", "http://"])
def test_a_wrong_proxy_is_named_without_its_password(value):
    with pytest.raises(UserError, match="all_proxy is not") as raised:
        network.proxy_for("https://a.test", {"all_proxy": value})
    assert "secret" not in str(raised.value)


def test_a_missing_certificate_file_is_named(tmp_path):
    with pytest.raises(UserError, match="REQUESTS_CA_BUNDLE names"):
        network.certificates({"REQUESTS_CA_BUNDLE": str(tmp_path / "gone.pem")})


URL = "http://inside.test"


async def model_call(home, env):
    await ask(model_of(url=URL, model="m"), env=env)


async def litellm_call(home, env):
    await ask(model_of(provider="hosted_vllm", base_url=URL, model="m"), env=env)


async def model_list(home, env):
    await registry.list_models(model_of(provider="anthropic", base_url=URL, api_key="k", model="m"), env)


async def first_run(home, env):
    await sources.find(home, Config(), env | {"OLLAMA_HOST": URL, "XDG_CACHE_HOME": str(home.root)})


async def hub_listing(home, env):
    await hub.plan("a/b:Q8_0", env | {"HF_ENDPOINT": URL, "HF_TOKEN": "hf_dummy"})


async def telegram(home, env):
    from wildgecu_tui.engine.telegram.api import Api

    api = Api(Account("1:a", f"{URL}/bot"), env)
    try:
        await api.username()
    finally:
        await api.close()


async def mcp(home, env):
    servers = McpServers(home)
    await servers.tools(Config(mcp_servers={"far": McpServer(url=URL)}), env, lambda _: None)
    await servers.close()


async def fetch(home, env):
    policy = Policy(home, home.workspace, yes=True)
    await download.download(SimpleNamespace(home=home, env=env, permissions=policy), URL)


@pytest.mark.parametrize(
    "use",
    [
        *(model_call, model_list, first_run, hub_listing, telegram, mcp, fetch),
        pytest.param(litellm_call, marks=pytest.mark.real),
    ],
)
async def test_every_client_goes_through_a_socks_proxy(use, home, monkeypatch):
    asked = set()

    async def refuse(reader, writer):
        await reader.read(100)
        writer.write(b"\5\0")
        asked.add((await reader.read(300))[5:-2].decode())
        writer.write(b"\5\2\0\1" + bytes(6))
        writer.close()

    monkeypatch.setattr(download, "resolve", AsyncMock(return_value=[]))
    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        with suppress(UserError):
            await use(home, {"all_proxy": f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"})
    await registry.close()
    assert asked == {"inside.test"}
