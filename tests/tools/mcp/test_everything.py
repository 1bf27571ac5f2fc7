"""Against the protocol's own reference server, which `.ci/run` installs."""

import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from tests.support.real import EVERYTHING, NODE
from wildgecu_tui.home.config import McpServer

pytestmark = pytest.mark.real


@asynccontextmanager
async def listening(kind, port):
    process = await asyncio.create_subprocess_exec(
        NODE, EVERYTHING, kind, env={"PORT": str(port)}, stdout=asyncio.subprocess.DEVNULL, stderr=-1
    )
    try:
        while str(port).encode() not in (line := await process.stderr.readline()):
            assert line, "the server ended"
        yield
    finally:
        process.kill()
        await process.wait()


@pytest.mark.parametrize(("kind", "path"), [("stdio", ""), ("streamableHttp", "/mcp"), ("sse", "/sse")])
async def test_all_that_it_offers_is_reached_and_a_restart_goes_unnoticed(turn, servers, kind, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # For streamable HTTP the `type` is wrong on purpose: a refusal leads to the other kind.
    over_http = McpServer(url=f"http://127.0.0.1:{port}{path}", type="sse")
    settings = over_http if path else McpServer(NODE, [EVERYTHING])
    async with AsyncExitStack() as running:
        if path:
            await running.enter_async_context(listening(kind, port))
        assert "mcp__all__get-sum" in await servers.begin_turn(all=settings), servers.notices
        assert "is 5" in await turn.text("mcp__all__get-sum", a=2, b=3)
        (image,) = (await turn.call("mcp__all__get-tiny-image")).images
        assert image.image_url.startswith("data:image/png;base64,")
        assert (await turn.text("mcp__all__get-structured-content", location="Chicago")).count(
            "humidity"
        ) == 1

        listed = await turn.text("mcp__all__read_resource")
        assert "demo://resource/dynamic/text/{resourceId}" in listed
        for form in ("text", "blob"):
            assert "Resource 7" in await turn.text(
                "mcp__all__read_resource", uri=f"demo://resource/dynamic/{form}/7"
            )
        (connection,) = await servers.connect(turn.config, turn.env, servers.notices.append)
        assert "Everything" in connection.listing.instructions
        assert "Turin" in (await connection.prompt("args-prompt", {"city": "Turin"})).text

        settings.timeout_seconds = 2
        assert "completed" in await turn.text(
            "mcp__all__trigger-long-running-operation", duration=2.5, steps=25
        )
        settings.timeout_seconds = 120
        if path:
            await running.aclose()
            await running.enter_async_context(listening(kind, port))
            assert await turn.text("mcp__all__echo", message="again") == "Echo: again"
        assert servers.notices == []
        await servers.close()
