"""What a host has subscribed to through the bridge.

A server ends a connection when its access token expires, so the bridge asks again on each new one.
"""

import json
from typing import Any

Message = dict[str, Any]

_OUR_ID = "trinitas-bridge-watch"
_SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"


class Watches:
    """Follows the messages in both directions. Requests are known by their ids as JSON."""

    def __init__(self) -> None:
        self._uris: set[str] = set()
        self._listens: dict[str, Message] = {}
        self._acknowledged: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._uris or self._listens)

    def is_listen(self, id: str) -> bool:
        """Return whether a request is one that stays open for as long as the host listens."""
        return id in self._listens

    def note_sent(self, message: Message) -> None:
        """Take note of a message from the host."""
        method, params = message.get("method"), _params(message)
        if method == "resources/subscribe":
            self._uris.add(str(params.get("uri")))
        elif method == "resources/unsubscribe":
            self._uris.discard(str(params.get("uri")))
        elif method == "subscriptions/listen" and "id" in message:
            self._listens[json.dumps(message["id"])] = message
        elif method == "notifications/cancelled":
            self._end_listen(json.dumps(params.get("requestId")))

    def is_for_host(self, message: Message) -> bool:
        """Take note of a message from the server. Return False if it only answers one of `requests`."""
        if "method" not in message:
            self._end_listen(json.dumps(message.get("id")))
            return not str(message.get("id")).startswith(_OUR_ID)
        if message["method"] != "notifications/subscriptions/acknowledged":
            return True
        id = json.dumps(_params(message).get("_meta", {}).get(_SUBSCRIPTION_ID))
        is_first = id not in self._acknowledged
        self._acknowledged.add(id)
        return is_first

    def requests(self) -> list[Message]:
        """Return the requests that make a new connection watch the same things."""
        subscribes = [
            {
                "jsonrpc": "2.0",
                "id": f"{_OUR_ID}-{number}",
                "method": "resources/subscribe",
                "params": {"uri": uri},
            }
            for number, uri in enumerate(list(self._uris))
        ]
        return [*subscribes, *self._listens.values()]

    def give_up_listens(self) -> list[str]:
        """Forget the open `subscriptions/listen` requests, and return their ids."""
        ids = list(self._listens)
        for id in ids:
            self._end_listen(id)
        return ids

    def _end_listen(self, id: str) -> None:
        self._listens.pop(id, None)
        self._acknowledged.discard(id)


def _params(message: Message) -> Message:
    params = message.get("params")
    return params if isinstance(params, dict) else {}
