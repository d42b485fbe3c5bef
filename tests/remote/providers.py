"""Identity providers at which a person can log in, each with the habits that its users have reported."""

import base64
import hashlib
import secrets
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.identity import RESOURCE, Provider

OFFLINE = "offline_access"


class Refusal(Exception):
    def __init__(self, error, description, status=400):
        self.status, self.body = status, {"error": error, "error_description": description}


class Standard(Provider):
    """Logs `person` in at once, checks PKCE, and takes each refresh token once."""

    unknown_grant_status = 400

    def __init__(self):
        super().__init__()
        self.person, self.more_claims, self.resource = "ann", {}, RESOURCE
        self.codes, self.grants, self.asked = {}, {}, []
        self.metadata |= {f"{name}_endpoint": f"{self.url}/{name}" for name in ("revocation", "registration")}
        self.pages |= {
            "/authorization": self._authorize,
            "/token": self._token,
            "/revocation": lambda form, headers: (200, self.grants.pop(form["token"], None) and {}),
            "/registration": lambda form, headers: (201, {"client_id": secrets.token_hex(4)}),
        }

    def be_at(self, path):
        self.issuer = self.metadata["issuer"] = self.url + path
        place = f"{path.rstrip('/')}/.well-known/openid-configuration"
        self.pages[place] = self.pages.pop("/realm/.well-known/openid-configuration")

    def check_request(self, asked):
        """Raise `Refusal` for a request that the browser brings."""

    def check_grant(self, asked, form):
        """Raise `Refusal` for a request for tokens."""

    def granted(self, asked):
        return asked["scope"].split()

    def gives_refresh_token(self, asked):
        return True

    def access_token(self, asked):
        claims = {"aud": asked["resource"], "scope": " ".join(self.granted(asked))}
        return self.token(self.person, **claims | self.more_claims)

    def _authorize(self, asked, headers):
        self.asked.append(asked)
        answer = {"code": secrets.token_hex(8)}
        self.codes[answer["code"]] = asked
        try:
            self.check_request(asked)
        except Refusal as refusal:
            answer = refusal.body
        return 302, f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}"

    def _token(self, form, headers):
        try:
            asked = self._redeem(form) if form["grant_type"] == "authorization_code" else self._renew(form)
            self.check_grant(asked, form)
        except Refusal as refusal:
            return refusal.status, refusal.body
        answer = {"access_token": self.access_token(asked), "scope": " ".join(self.granted(asked))}
        if self.gives_refresh_token(asked):
            self.grants.pop(form.get("refresh_token"), None)
            answer["refresh_token"] = secrets.token_hex(8)
            self.grants[answer["refresh_token"]] = asked
        return 200, answer | {"expires_in": 3600}

    def _redeem(self, form):
        asked = self.codes.pop(form["code"], {})
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = form | {"code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("=")}
        if any(asked.get(name) != proof[name] for name in ("code_challenge", "client_id", "redirect_uri")):
            raise Refusal("invalid_grant", "The code or its verifier is wrong.")
        return asked

    def _renew(self, form):
        asked = self.grants.get(form.get("refresh_token"))
        if not asked or asked["client_id"] != form["client_id"]:
            raise Refusal("invalid_grant", "Unknown or invalid refresh token.", self.unknown_grant_status)
        if "resource" in form and not set(form.get("scope", "").split()) <= set(self.granted(asked)):
            raise Refusal("invalid_scope", "That is more than was granted.")
        return asked


class Entra(Standard):
    """A tenant whose users may not consent, with one app as both the client and the API."""

    APP = "6f1c2a9e-0000-4000-8000-5d1e7a0b3c44"
    KEY = None

    def __init__(self):
        super().__init__()
        self.be_at("/tenant/v2.0")
        self.wants_app_id = False
        for name in ("revocation", "registration", "introspection"):
            del self.metadata[f"{name}_endpoint"]
        self.metadata |= {
            "scopes_supported": ["openid", OFFLINE],
            "cloud_instance_name": "microsoftonline.com",
        }
        Entra.KEY = Entra.KEY or rsa.generate_private_key(65537, 2048)
        key = jwt.algorithms.RSAAlgorithm.to_jwk(self.KEY.public_key(), True) | {"kid": "k", "use": "sig"}
        self.pages["/keys"] = lambda form, headers: (200, {"keys": [key]})

    def settings(self, **more):
        return super().settings(**{"oauth_audience": self.APP, "oauth_login_client_id": self.APP} | more)

    def check_request(self, asked):
        if asked.get("prompt") == "consent":
            raise Refusal("access_denied", "AADSTS90094: An administrator must approve this.")
        if any("/" not in scope for scope in self.granted(asked)):
            raise Refusal("invalid_client", "AADSTS650053: Microsoft Graph has no such scope.")
        self.check_grant(asked, asked)

    def check_grant(self, asked, form):
        if "resource" in form:
            raise Refusal("invalid_target", "AADSTS9010010: The resource does not match the scopes.")
        prefix = self.APP if self.wants_app_id else ("https://", "api://", self.APP)
        if "refresh_token" in form and not form.get("scope", "").startswith(prefix):
            raise Refusal(
                "invalid_request", "AADSTS90009: The app asks for a token for itself.\r\nTrace ID: 1"
            )

    def granted(self, asked):
        return [scope for scope in asked["scope"].split() if scope != OFFLINE]

    def gives_refresh_token(self, asked):
        return OFFLINE in asked["scope"]

    def access_token(self, asked):
        scopes = " ".join(scope.rpartition("/")[2] for scope in self.granted(asked))
        claims = {"aud": self.APP, "scope": None, "scp": scopes, "preferred_username": self.person}
        return jwt.encode(self.claims("Xy7", **claims | self.more_claims), self.KEY, "RS256", {"kid": "k"})


class KeycloakWithoutTheScope(Standard):
    def check_request(self, asked):
        if OFFLINE in asked["scope"]:
            raise Refusal("invalid_scope", f"Invalid scopes: {asked['scope']}")


class KeycloakWithoutTheRole(Standard):
    def check_grant(self, asked, form):
        if OFFLINE in asked["scope"]:
            raise Refusal("not_allowed", "Offline tokens not allowed for the user or client")


class Auth0(Standard):
    """A tenant that ignores `resource`. The person has only the permission to read."""

    unknown_grant_status = 403

    def __init__(self):
        super().__init__()
        self.be_at("/")
        self.metadata["mfa_challenge_endpoint"] = f"{self.url}/mfa/challenge"

    def granted(self, asked):
        return [scope for scope in asked["scope"].split() if scope != "memory:write"]

    def access_token(self, asked):
        return (
            super().access_token(asked | {"resource": asked["audience"]}) if "audience" in asked else "x..y"
        )


class Okta(Standard):
    """A custom authorization server, which has one audience and lists scopes in `scp`."""

    def __init__(self):
        super().__init__()
        self.be_at("/oauth2/default")
        self.pages["/registration"] = lambda form, headers: (403, {"errorCode": "E0000005"})

    def settings(self, **more):
        own = {
            "oauth_audience": "api://default",
            "oauth_subject_claim": "uid",
            "oauth_login_client_id": "0oa",
        }
        return super().settings(**own | {"oauth_name_claim": "sub"} | more)

    def gives_refresh_token(self, asked):
        return OFFLINE in asked["scope"]

    def access_token(self, asked):
        return self.token(self.person, aud="api://default", scope=None, scp=self.granted(asked), uid="00u1")
