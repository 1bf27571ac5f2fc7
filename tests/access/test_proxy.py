"""The sandbox's network, against servers on loopback. The names under .test resolve only here."""

import asyncio
import socket
from types import SimpleNamespace

import pytest

CURL = "curl -sS --noproxy '' "


@pytest.fixture
async def site(monkeypatch):
    """Answers `page`. It also plays a user's HTTP or SOCKS proxy, behind which it is the page again."""
    heard, resolve = [], socket.getaddrinfo

    async def answer(reader, writer):
        if (first := await reader.read(1)) == b"\5":
            await reader.readexactly(2)
            writer.write(b"\5\0")
            heard.append(await reader.readexactly((await reader.readexactly(5))[4] + 2))
            writer.write(b"\5\0\0\1" + bytes(6))
        heard.append(first + await reader.readuntil(b"\r\n\r\n"))
        if heard[-1].startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npage")
        heard.append(await reader.read())
        writer.close()

    def lookup(host, *rest):
        if host not in ("inner.test", "127.0.0.1"):
            raise socket.gaierror
        return resolve("127.0.0.1", *rest)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield SimpleNamespace(port=server.sockets[0].getsockname()[1], heard=heard)


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
async def test_a_host_is_judged_once_and_by_name(box, site, how):
    url = f"http://127.0.0.1:{site.port}/"
    done = await box.run(f"{CURL} {how} {url} {url}; curl -s {url}")
    assert (box.asked, site.heard) == (["127.0.0.1"], [])
    assert "add 127.0.0.1 to permissions.hosts" in done.notes
    box.hosts = ["127.0.0.1"]
    assert (await box.run(f"{CURL} {how} {url}")).text == "page"


async def test_an_allowed_name_does_not_open_a_private_address(box, site):
    box.hosts = ["inner.test"]
    done = await box.run(f"{CURL} http://Inner.test.:{site.port}/")
    assert "at the private address 127.0.0.1" in done.notes and not site.heard
    box.hosts.append("127.0.0.1")
    assert (await box.run(f"{CURL} http://inner.test:{site.port}/")).text == "page"


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
@pytest.mark.parametrize("proxy", ["http://me:hush@", "socks5://"])
async def test_the_users_own_proxy_is_used_and_not_shown(box, site, proxy, how):
    box.hosts, box.env["all_proxy"] = ["far.test"], f"{proxy}127.0.0.1:{site.port}"
    done = await box.run(f"{CURL} {how} http://far.test/; env | grep hush")
    assert done.text == "page" and b"far.test" in site.heard[0]
    assert (b"Basic bWU6aHVzaA==" in site.heard[0]) == proxy.startswith("http")


async def test_a_second_request_on_one_connection_is_not_passed_on(box, site):
    box.hosts, box.env["http_proxy"] = ["far.test"], f"127.0.0.1:{site.port}"
    requests = "GET http://%s/ HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n"
    command = f"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{requests}' far.test other.test >&3"
    assert (await box.run(f"{command}; head -c 42 <&3")).text.endswith("page")
    assert b"other.test" not in b"".join(site.heard)


async def test_the_wait_for_an_answer_does_not_use_up_the_timeout(box, site):
    async def slow_user(_host):
        await asyncio.sleep(3.2)
        return True

    assert (await box.run(f"{CURL} http://127.0.0.1:{site.port}/", 3, ask_host=slow_user)).text == "page"
