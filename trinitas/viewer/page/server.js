// Calls of the JSON API, and signing in. `trinitas viewer` keeps the token in a cookie. A team's server sets none,
// so there the page keeps the token, or the login from single sign-on, and sends it with each call.

export const isOnTeamServer = location.pathname.includes("/viewer/");

const UNREACHABLE = isOnTeamServer
  ? "The server cannot be reached."
  : "The viewer is not running. Start it again with: trinitas viewer";

class ServerError extends Error {
  // `status` is 0 if there was no answer.
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// A query string of the values that are set.
export function encoded(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value));
}

export function get(name, values = {}) {
  return callSignedIn(`api/${name}?${encoded(values)}`, {});
}

export function post(name, values) {
  return callSignedIn(`api/${name}`, posting(values));
}

export async function offersSignOn() {
  return isOnTeamServer && (await call("sign-on", {})).offered;
}

export function signOnStep(name, values) {
  return call(`sign-on/${name}`, posting(values));
}

// Takes a token, or a link that has one. Throws if the server refuses it.
export async function signIn(pasted, staysSignedIn = false) {
  const token = pasted.match(/[?&]token=([^&#\s]+)/)?.[1] ?? pasted.trim();
  if (!/^[!-~]+$/.test(token)) throw new ServerError("That is not a token.", 401);
  try {
    if (isOnTeamServer) await call("api/revision", {}, token);
    else await get("revision", { token });
  } catch (error) {
    throw error.message === "Unauthorized" ? new ServerError("That token is not accepted.", 401) : error;
  }
  if (isOnTeamServer) {
    dropSaved();
    (staysSignedIn ? localStorage : sessionStorage).setItem("token", token);
  }
}

// Keeps a login for this tab. Throws if the server refuses its token.
export async function keepLogin(login) {
  await call("api/revision", {}, login.access_token);
  dropSaved();
  localStorage.removeItem("signedOut");
  sessionStorage.setItem("login", JSON.stringify(login));
}

export async function signOut() {
  const login = savedLogin();
  dropSaved();
  sessionStorage.clear(); // each screen's last search and filters too
  if (!login) return;
  localStorage.setItem("signedOut", "yes"); // the provider still remembers the person, and must ask next time
  await signOnStep("end", login).catch(() => {});
}

export function savedToken() {
  if (!isOnTeamServer) return null;
  return savedLogin()?.access_token ?? sessionStorage.getItem("token") ?? localStorage.getItem("token");
}

export function savedLogin() {
  return JSON.parse(sessionStorage.getItem("login"));
}

function dropSaved() {
  sessionStorage.removeItem("login");
  sessionStorage.removeItem("token");
  localStorage.removeItem("token");
}

function posting(values) {
  return { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(values) };
}

let renewal = null; // calls that fail together share one, since a refresh token may be good for one use

// If a login's token is refused, it is renewed, and the call is made once more.
async function callSignedIn(url, options) {
  const token = savedToken();
  try {
    return await call(url, options, token);
  } catch (error) {
    if (error.status !== 401 || !savedLogin()?.refresh_token) throw error;
  }
  if (savedToken() === token) await (renewal ??= renew().finally(() => (renewal = null)));
  return call(url, options, savedToken());
}

async function renew() {
  const login = savedLogin();
  const fresh = await signOnStep("renew", login);
  if (savedLogin()) sessionStorage.setItem("login", JSON.stringify({ ...login, ...fresh })); // unless it was left
}

async function call(url, options, token) {
  const headers = { ...options.headers };
  if (token) headers.authorization = `Bearer ${token}`;
  let response, body;
  try {
    response = await fetch(url, { ...options, headers });
    body = await response.json();
  } catch {
    throw new ServerError(UNREACHABLE, 0);
  }
  if (!response.ok) throw new ServerError(body.error, response.status);
  return body;
}
