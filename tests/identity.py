"""A small identity provider on loopback, which signs whatever a test asks for.

`scripts/suite oauth` tests logging in, against a real one.
"""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

RESOURCE = "https://memory.example.com/mcp"
BOTH_SCOPES = "memory:read memory:write"
CLIENT = {"TRINITAS_OAUTH_CLIENT_ID": "server", "TRINITAS_OAUTH_CLIENT_SECRET": "introspection-secret"}


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


class Provider:
    """`pages` has its answers by path. `opaque` has the claims of the tokens that it knows."""

    def __init__(self):
        self.keys, self.opaque, self.requests, self.is_down = {"first": new_key()}, {}, [], False
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path, _, query = self.path.partition("?")
                sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
                form = dict(parse_qsl(sent or query))
                provider.requests.append((path, form))
                page = provider.pages.get(path, lambda form, headers: (404, {}))
                status, body = (502, "Bad gateway") if provider.is_down else page(form, self.headers)
                self.send_response(status)
                if status == 302:
                    self.send_header("location", body)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def do_POST(self):
                self.do_GET()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.issuer = f"{self.url}/realm"
        self.metadata = {
            "issuer": self.issuer,
            "jwks_uri": f"{self.url}/keys",
            **{
                f"{name}_endpoint": f"{self.url}/{name}"
                for name in ("introspection", "authorization", "token")
            },
        }
        self.pages = {
            "/realm/.well-known/openid-configuration": lambda form, headers: (200, self.metadata),
            "/keys": self._keys,
            "/introspection": self._introspection,
        }
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def settings(self, **more):
        """The environment of a server that trusts this provider."""
        values = {"oauth_issuer": self.issuer, "public_url": RESOURCE} | more
        return {f"TRINITAS_{name.upper()}": value for name, value in values.items()}

    def claims(self, sub="ann", **changes):
        """A claim that is set to None is left out."""
        usual = {"iss": self.issuer, "aud": RESOURCE, "exp": int(time.time()) + 600, "scope": BOTH_SCOPES}
        return {name: value for name, value in (usual | {"sub": sub} | changes).items() if value is not None}

    def token(self, sub="ann", *, kid="first", key=None, **changes):
        return jwt.encode(self.claims(sub, **changes), key or self.keys[kid], "ES256", {"kid": kid})

    def count(self, path):
        return sum(asked == path for asked, _ in self.requests)

    def _keys(self, form, headers):
        as_jwk = jwt.algorithms.ECAlgorithm.to_jwk
        return 200, {"keys": [as_jwk(key.public_key(), True) | {"kid": id} for id, key in self.keys.items()]}

    def _introspection(self, form, headers):
        if (
            headers["authorization"]
            != "Basic " + base64.b64encode(":".join(CLIENT.values()).encode()).decode()
        ):
            return 401, {"error": "invalid_client"}
        claims = self.opaque.get(form["token"])
        return 200, {"active": True, **claims} if claims else {"active": False}

    def close(self):
        self._server.shutdown()
        self._server.server_close()
