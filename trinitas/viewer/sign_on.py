"""Single sign-on for the viewer on a team's server: the steps for which its page needs the provider.

The page keeps the state, the verifier and the tokens, and brings them to each step. The server keeps nothing
of a person, so each step may reach another replica, and no step gives more than the provider itself would.
"""

import functools
import logging
from urllib.parse import urljoin

import anyio.to_thread
import msgspec
from msgspec.structs import replace

from transports.http.authorization import ProtectedResource
from transports.http.exchange import Exchange, Refusal
from trinitas.access.authentication import PROVIDER_AWAY
from trinitas.errors import InvalidInput, NotFound, StoreError, TrinitasError
from trinitas.remote import tokens
from trinitas.remote.code_flow import Client, CodeFlow, SignOn
from trinitas.results.budget import Json
from trinitas.viewer import api

log = logging.getLogger(__name__)


class Brought(msgspec.Struct):
    """What the page brings to a step."""

    client: tuple[str, str | None] | None = None
    """The one that `start` named. Each replica may have registered its own."""
    is_fresh: bool = False
    """Whether the provider should ask who it is, though it remembers somebody."""
    answer: dict[str, str] = {}
    verifier: str = ""
    access_token: str = ""
    refresh_token: str | None = None
    scope: str = ""


class ViewerSignOn:
    """Answers the steps `start`, `finish`, `renew` and `end`."""

    def __init__(self, resource: ProtectedResource, client_id: str | None, path: str) -> None:
        """`path` is the viewer's, beside the resource's own."""
        self._sign_on = SignOn(resource.url, [resource.issuer], list(resource.scopes))
        self._page = urljoin(resource.url, path)
        self._given_client = Client(client_id) if client_id else None
        self._threads = anyio.CapacityLimiter(4)  # a step needs no token, so it gets no handler's thread

    async def route(self, exchange: Exchange, step: str) -> None:
        """Answer the page's request for a step."""
        body = await api.read_json_body(exchange)
        try:
            result = await anyio.to_thread.run_sync(self.answer, step, body, limiter=self._threads)
        except tokens.Refused as error:
            raise Refusal(401, str(error)) from None
        except StoreError as error:  # its message may name the server's proxy
            log.warning("Nobody can sign on to the viewer: %s", error)
            raise Refusal(503, PROVIDER_AWAY) from None
        except TrinitasError as error:
            raise api.refusal_for(error) from None
        await exchange.respond(200, result)

    def answer(self, step: str, body: object) -> Json:
        """Take a step. Raises `tokens.Refused` with the provider's reason, or `ProviderError`."""
        try:
            brought = msgspec.convert(body, Brought)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"That is no step of a login: {error}.") from None
        client = self._given_client or (Client(*brought.client) if brought.client else self._own_client)
        # A browser gets no offline token. Its login ends with the provider's session, at the latest.
        login = self._flow.blank_login(client, offline=False)
        login = replace(login, access_token=brought.access_token, refresh_token=brought.refresh_token)
        match step:
            case "start":
                attempt = self._flow.start(login, "login" if brought.is_fresh else None)
                return attempt._asdict() | {"client": list(client), "page": self._page}
            case "finish":
                login = self._flow.finish(login, brought.answer, brought.verifier)
            case "renew":
                login = tokens.renewed(replace(login, scope=brought.scope))
            case "end":
                return {"revoked": tokens.revoke(login)}
            case _:
                raise NotFound("There is no such step.")
        return {
            "access_token": login.access_token,
            "refresh_token": login.refresh_token,
            "scope": login.scope,
        }

    @functools.cached_property
    def _flow(self) -> CodeFlow:
        return CodeFlow(self._sign_on, self._page)

    @functools.cached_property
    def _own_client(self) -> Client:
        advice = (
            f"The operator must add one with the redirect {self._page}, as TRINITAS_OAUTH_LOGIN_CLIENT_ID."
        )
        return self._flow.register("web", advice)
