import asyncio
import gzip
import sys
from types import SimpleNamespace

import pytest

from tests.support.documents import PNG, pdf
from wildgecu_tui.tools import download


@pytest.fixture
async def site(monkeypatch):
    """A loopback server under two names. Only the address of `public.test` counts as public."""
    pages, requests = {}, []

    async def serve(reader, writer):
        requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
        status, headers, body = pages.get(requests[-1].split()[1], (404, "", b"gone"))
        writer.write(f"HTTP/1.1 {status} X\r\nConnection: close{headers}\r\n\r\n".encode() + (body or b""))
        if body is None:
            await reader.read()
        writer.close()

    class Public(str):
        pass

    async def resolve(host):
        return {"public.test": [Public("127.0.0.1")], "private.test": ["127.0.0.1"]}.get(host, [])

    def page(path, body=b"", status=200, **headers):
        pages[path] = status, "".join(f"\r\n{k.replace('_', '-')}: {v}" for k, v in headers.items()), body

    monkeypatch.setattr(download, "resolve", resolve)
    monkeypatch.setattr(download, "is_public", lambda address: isinstance(address, Public))
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        public, private = f"http://public.test:{port}", f"http://private.test:{port}"
        yield SimpleNamespace(page=page, requests=requests, port=port, public=public, private=private)


async def test_a_public_page_comes_back_as_markdown_without_asking(turn, site):
    html = "<meta charset=latin1><script>x()</script>" + "<div>" * 600
    html += "<h1>Café</h1><p>a_b <a href=/b>next</a><img src=data:,x>"
    site.page("/a", gzip.compress(html.encode("latin1")), content_type="text/html", content_encoding="gzip")
    assert await turn.text("fetch_url", url=f"{site.public}/a") == f"# Café\n\na_b [next]({site.public}/b)"
    assert f"Host: public.test:{site.port}" in site.requests[0]


async def test_a_private_address_is_not_reached_before_it_is_approved(turn, site):
    site.page("/", b"router")
    assert "nobody to ask" in await turn.failure("fetch_url", url=site.private)
    assert not site.requests
    turn.answer("once")
    assert (await turn.text("fetch_url", url=site.private)).endswith("router")


async def test_a_redirect_to_a_private_address_asks(turn, site):
    site.page("/a", status=301, location="/b")
    site.page("/b", status=302, location=f"{site.private}/admin")
    turn.answer("no")
    assert "Denied" in await turn.failure("fetch_url", url=f"{site.public}/a")
    (approval,) = turn.asked
    assert approval.subject == f"{site.private}/admin" and f"{site.public}/b redirects" in approval.reason
    assert len(site.requests) == 2


@pytest.mark.parametrize("spelling", ["PUBLIC.test:{}/%78", "public.test.:{}/a/../x#y", "public.test:{}/go"])
async def test_a_deny_rule_holds_for_other_spellings_and_redirects(turn, site, spelling):
    site.page("/go", status=302, location="/x")
    turn.permissions.deny = [f"fetch_url({site.public}/x)"]
    assert "Denied by the rule" in await turn.failure("fetch_url", url=f"http://{spelling.format(site.port)}")


async def test_a_long_page_is_given_in_parts(turn, site):
    site.page("/", b"a" * 40_000 + b"end")
    assert (await turn.text("fetch_url", url=f"{site.public}/")).endswith("Go on with offset=40000.]")
    assert await turn.text("fetch_url", url=f"{site.public}/", offset=40_000) == "end"


async def test_pages_that_cannot_be_used_say_why(turn, site):
    site.page("/large", b"a" * (download.MAX_BYTES + 1))
    site.page("/bomb", gzip.compress(b"a" * (download.MAX_BYTES + 1), 1), content_encoding="gzip")
    site.page("/image", b"\x89PNG\0", content_type="image/png")
    site.page("/loop", status=302, location="/loop")
    site.page("/file", status=302, location="file:///nowhere")
    for path, words in {
        "/large": "10 MiB",
        "/bomb": "10 MiB",
        "/image": "image/png",
        "/loop": "redirects more than",
        "/file": "not an http",
        "/missing": "HTTP 404",
    }.items():
        assert words in await turn.failure("fetch_url", url=site.public + path)


async def test_a_page_that_never_ends_times_out(turn, site, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 0.2)
    site.page("/", None)
    assert "took too long" in await turn.failure("fetch_url", url=site.public)


@pytest.mark.parametrize("url", ["", "unknown.test", "http://", "http://[", "http://a:99999", "http://u:p@a"])
async def test_a_bad_address_is_a_clear_error(turn, site, url):
    assert "address" in await turn.failure("fetch_url", url=url)


async def test_the_users_proxy_is_used(turn, site):
    site.page("http://public.test/a", b"by proxy")
    turn.env["HTTP_PROXY"] = f"127.0.0.1:{site.port}"
    assert await turn.text("fetch_url", url="http://public.test/a") == "by proxy"


def test_only_addresses_on_the_open_internet_are_public():
    private = (
        "127.0.0.1 10.0.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1%1 fd00::1"
    )
    disguised = "::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fec0::1"
    assert not [address for address in f"{private} {disguised}".split() if download.is_public(address)]
    assert all(map(download.is_public, ["1.2.3.4", "2606:4700::1", "64:ff9b::102:304"]))


async def test_a_search_uses_the_providers_grounding_or_else_ddgs(turn, monkeypatch):
    def text(query, max_results):
        if query == "nothing":
            raise LookupError("No results found.")
        return [{"title": query, "href": "https://a.test", "body": "Small\nlizards."}]

    def engines(timeout, proxy, verify=True):
        assert proxy == "socks5://127.0.0.1:1080"
        return SimpleNamespace(text=text)

    turn.env["all_proxy"] = "socks5://127.0.0.1:1080"
    monkeypatch.setitem(sys.modules, "ddgs", SimpleNamespace(DDGS=engines))
    monkeypatch.setitem(sys.modules, "ddgs.exceptions", SimpleNamespace(DDGSException=LookupError))
    assert await turn.text("web_search", query="Geckos") == "Geckos\nhttps://a.test\nSmall lizards."
    assert "No results" in await turn.failure("web_search", query="nothing")
    turn.grounded = "Grounded."
    assert await turn.text("web_search", query="Geckos") == "Grounded."


async def test_a_fetched_pdf_or_image_is_read_as_a_file_is(turn, site):
    site.page("/a", pdf("One", "Two"), content_type="application/octet-stream")
    site.page("/b", PNG, content_type="text/html")
    assert await turn.text("fetch_url", url=f"{site.public}/a", offset=2) == "[Page 2 of 2]\nTwo"
    assert (
        (await turn.call("fetch_url", url=f"{site.public}/b"))
        .images[0]
        .image_url.startswith("data:image/png")
    )


async def test_a_feed_comes_as_its_title_and_its_entries(turn, site):
    turn.config.timezone = "Europe/Rome"
    rss = (
        '<?xml version="1.0" encoding="ISO-8859-1"?><!-- hi -->'
        '<rss version="2.0"><channel><title>Café</title>'
        "<item><title>Open</title><link>/open</link><pubDate>Mon, 05 Jan 2026 08:00:00 GMT</pubDate>"
        "<description>&lt;p&gt;At nine&lt;/p&gt;&lt;p&gt;daily&lt;/p&gt;</description></item></channel></rss>"
    )
    atom = '<feed xmlns="http://www.w3.org/2005/Atom"><title>A & B</title><entry><title>Cut</title></entry>'
    site.page("/rss", rss.encode("latin1"), content_type="text/html")
    site.page("/atom", atom.encode(), content_type="application/atom+xml")
    assert await turn.text("fetch_url", url=f"{site.public}/rss") == (
        f"# Café\n\n## Open\n2026-01-05T09:00+01:00 · {site.public}/open\nAt nine daily"
    )
    assert await turn.text("fetch_url", url=f"{site.public}/atom") == "# A & B\n\n## Cut"


@pytest.mark.parametrize(
    ("text", "encoding", "content_type"),
    [
        ('<?xml version="1.0" encoding="Shift_JIS"?><a>東京</a>', "shift_jis", "application/xml"),
        ("# -*- coding: koi8-r -*-\nМосква", "koi8-r", "text/plain"),
        ("“Café”", "cp1252", "text/plain; charset=ISO-8859-1"),
        ("東京", "utf-16", "text/plain; charset=utf-8"),
    ],
)
async def test_a_document_is_read_in_the_encoding_that_it_names(turn, site, text, encoding, content_type):
    site.page("/a", text.encode(encoding), content_type=content_type)
    assert await turn.text("fetch_url", url=f"{site.public}/a") == text
