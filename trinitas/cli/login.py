"""`trinitas login` and `trinitas logout`: single sign-on to a team's server."""

import threading
import webbrowser

import click

from trinitas.cli.common import say
from trinitas.errors import InvalidInput, StoreError
from trinitas.remote import browser_login, tokens
from trinitas.remote.credentials import Credentials, Login, WrongToken
from trinitas.remote.remote import Remote
from trinitas.settings import Settings

PING_TIMEOUT_SECONDS = 10.0
_NO_REFRESH_TOKEN = (
    "The provider gave no refresh token, so you must log in again when this one expires. "
    "The server's operator can allow offline access there."
)


@click.command()
@click.argument("url")
@click.option("--client-id", help="The client to log in as, if the provider lets none register itself.")
@click.option("--port", type=click.IntRange(0, 65535), help="The port that the browser comes back to.")
@click.option("--no-browser", is_flag=True, help="Only print the address to open.")
def login(url: str, client_id: str | None, port: int | None, no_browser: bool) -> None:
    """Log in to a team's server through your browser. `install --url` does this too."""
    remote = Remote(url, Settings.load())
    if not log_in_if_offered(remote, client_id, port, open_browser=not no_browser):
        raise InvalidInput(
            f"{url} offers no single sign-on, which needs HTTPS. "
            f"To use a token, run `trinitas install --url {url} --token TOKEN`."
        )


@click.command()
@click.argument("url")
def logout(url: str) -> None:
    """Delete the login or the token that is saved for a team's server."""
    credentials = Credentials(url, Settings.load())
    with credentials.locked():
        saved = credentials.read()
        if saved is None:
            raise InvalidInput("Nothing is saved for that URL. Write it as you did to log in.")
        credentials.write(None)
    say(f"Logged out of {url}.")
    if isinstance(saved, Login) and not tokens.revoke(saved):
        say("The identity provider could not be told. End the login there too, if that matters.", err=True)


def log_in_if_offered(
    remote: Remote, client_id: str | None = None, port: int | None = None, *, open_browser: bool = True
) -> bool:
    """Log in, and save the login. Return False if the server has no single sign-on."""
    sign_on = browser_login.find_sign_on(remote.url)
    if sign_on is None:
        return False

    def show(address: str) -> None:
        say(f"Log in at this address:\n\n  {address}\n", err=True)
        if open_browser:  # on a thread, since some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    new = browser_login.log_in(sign_on, show, client_id, port)
    with remote.credentials.locked():
        remote.credentials.write(new)
    _try_out(remote)
    if new.refresh_token is None:
        say(_NO_REFRESH_TOKEN, err=True)
    return True


def _try_out(remote: Remote) -> None:
    """Call the server once, so that a login that it does not accept is reported now."""
    try:
        remote.call("ping_mcp", {}, None, PING_TIMEOUT_SECONDS)
    except WrongToken as error:
        raise InvalidInput(f"You logged in, but {error} Tell the server's operator.") from None
    except StoreError as error:
        say(str(error), err=True)
    say(f"Logged in to {remote.url}.", err=True)
