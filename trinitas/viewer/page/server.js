// Calls of the JSON API, and signing in. `trinitas viewer` keeps the token in a cookie. A team's server sets none,
// so there the page keeps the token and sends it with each call.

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
  return call(`api/${name}?${encoded(values)}`, {});
}

export function post(name, values) {
  const headers = { "content-type": "application/json" };
  return call(`api/${name}`, { method: "POST", headers, body: JSON.stringify(values) });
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
    signOut();
    (staysSignedIn ? localStorage : sessionStorage).setItem("token", token);
  }
}

export function signOut() {
  sessionStorage.removeItem("token");
  localStorage.removeItem("token");
}

export function savedToken() {
  return isOnTeamServer ? (sessionStorage.getItem("token") ?? localStorage.getItem("token")) : null;
}

async function call(url, options, token = savedToken()) {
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
