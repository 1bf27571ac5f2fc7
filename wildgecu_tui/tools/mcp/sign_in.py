"""Signs in to MCP servers with the SDK's OAuth, which keeps the tokens in the home and refreshes them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from wildgecu_tui import network
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import edit_config
from wildgecu_tui.home.env import needed, variables
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.text import one_line

HttpClients = Callable[[], httpx2.AsyncClient]
_USER = "user"  # The SDK wants a user id and a browser session id. A home has only one of each.


class _Routes(httpx2.AsyncBaseTransport):
    """Like `network.Transport`, for the SDK's own HTTP library.

    It picks the proxy for each request, since a sign-in involves other hosts.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._pools: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = network.proxy_for(str(request.url), self._env)
        if proxy not in self._pools:
            trusted = network.certificates(self._env)
            own = trusted if proxy and proxy.startswith("https:") else None
            through = httpx2.Proxy(proxy, ssl_context=own) if proxy else None
            self._pools[proxy] = httpx2.AsyncHTTPTransport(verify=trusted, proxy=through)
        return await self._pools[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


def http_clients(url: str, home: Home | None, env: Mapping[str, str]) -> HttpClients:
    """A factory of HTTP clients for a server.

    It reads files, so call it in a thread. A wrong network setting is reported here, by its name.
    """
    known = variables(home, env) if home else env
    network.certificates(known)
    network.proxy_for(url, known)
    return lambda: httpx2.AsyncClient(transport=_Routes(known), timeout=None, trust_env=False)


def authorizer(name: str, settings: McpServer, home: Home, http: HttpClients) -> UserAuth:
    """What adds the stored tokens to a server's requests.

    It never asks the user: without valid tokens, a request that needs them fails.
    """
    url, oauth, own = needed(settings.url), settings.oauth, {}
    if oauth and oauth.client_id and oauth.issuer:
        client = RegisteredClient(
            issuer=oauth.issuer,
            client_id=needed(oauth.client_id),
            client_secret=needed(oauth.client_secret) or None,
        )
        own[url] = ServerSettings(client=client, allow_fixed_redirect_uri=True)
    store = FileOAuthStore(home.mcp, encryption_key=None)
    app = OAuthApp("WildGecu", store=store, server_settings=own, http_client_factory=http)
    # The entry's name is the account, so that two entries with one address can sign in separately.
    return app.auth(url, user_id=_USER, account=name)


async def start(name: str, settings: McpServer, home: Home, env: Mapping[str, str], port: int) -> str:
    """The address at which the user signs in. The browser comes back to `port` on the user's machine."""
    oauth, back = settings.oauth, f"http://127.0.0.1:{port}/oauth/{{issuer_hash}}/callback"
    if oauth and oauth.client_id:
        back = f"http://localhost:{port}/callback"
        # The issuer is recorded, so that no other party is ever sent the client's secret.
        if not oauth.issuer:
            async with _explained(name, settings, home, env) as auth:
                issuer = oauth.issuer = (await auth.discover()).authorization_server.issuer
            edit_config(home, lambda data: data["mcp_servers"][name]["oauth"].update(issuer=issuer))
    async with _explained(name, settings, home, env) as auth:
        return (await auth.start_authorization(session_id=_USER, redirect_uri=back)).url


async def finish(name: str, settings: McpServer, home: Home, env: Mapping[str, str], callback: str) -> None:
    async with _explained(name, settings, home, env) as auth:
        await auth.finish_authorization(callback, session_id=_USER)


async def forget(name: str, settings: McpServer, home: Home, env: Mapping[str, str]) -> None:
    """Delete the tokens, and ask their issuer to revoke them."""
    async with _explained(name, settings, home, env) as auth:
        await auth.delete_tokens()


def wanted(error: BaseException) -> bool:
    return isinstance(error, AuthorizationRequiredError)


@asynccontextmanager
async def _explained(
    name: str, settings: McpServer, home: Home, env: Mapping[str, str]
) -> AsyncIterator[UserAuth]:
    try:
        yield authorizer(name, settings, home, await asyncio.to_thread(http_clients, settings.url, home, env))
    except PreRegistrationRequiredError as error:
        raise UserError(
            f"{name} does not let new clients register. Give it a key under `headers`, or a client of your "
            "own under `oauth`, in wildgecu.yaml."
        ) from error
    except (OAuthError, ValueError) as error:
        cause = one_line(f"{error}. {getattr(error, 'description', None) or ''}", 300).rstrip(".")
        raise UserError(f"The sign-in to {name} failed: {cause}.") from error
