"""A real MCP server, written with the SDK.

Run as a script it serves stdio. With `--http` it serves a loopback port, and prints its URL.
"""

import os
import socket
import sys

COMMAND, ARGS = sys.executable, [__file__]
TOKEN = "Bearer open-sesame"


def build():
    import anyio
    from mcp.server.mcpserver import Image, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("sample")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool()
    def repeat(text: str, times: int = 1) -> str:
        return text * times

    @server.tool(name="read.variable")
    def read_variable(name: str) -> str:
        return os.environ.get(name, "unset")

    @server.tool()
    def pid() -> int:
        return os.getpid()

    @server.tool()
    def picture() -> Image:
        return Image(data=b"not much of one", format="png")

    @server.tool()
    def refuse() -> str:
        raise ToolError("no such note")

    @server.tool()
    async def hang() -> str:
        await anyio.sleep_forever()

    @server.tool()
    def die() -> str:
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(1)

    @server.prompt()
    def review(file: str, focus: str = "bugs") -> str:
        return f"Review {file} for {focus}."

    return server


def serve_http(server):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        refused = scope["type"] == "http" and (b"authorization", TOKEN.encode()) not in scope["headers"]
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])


if __name__ == "__main__":
    print("sample server starting", file=sys.stderr)
    if "--http" in sys.argv:
        serve_http(build())
    else:
        build().run()
