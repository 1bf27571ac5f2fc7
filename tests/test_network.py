import pytest

from wildgecu_tui import network
from wildgecu_tui.errors import UserError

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
