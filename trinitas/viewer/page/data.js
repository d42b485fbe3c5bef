// Loading data, and keeping it current. Answers are cached, so a screen that the user returns to is whole at once.
// Whenever the store changes, all that is on the page is loaded again, with as many pages as it had.

import { redraw } from "./drawing.js";
import { encoded, get, post, savedToken, isOnTeamServer } from "./server.js";
import { useEffect, useLayoutEffect, useRef } from "./vendor/preact.js";

const POLL_MS = 2000;
const MOST_CACHED = 200;

// `refusal` says why the last token or login was refused.
export const connection = { needsToken: false, refusal: "", problem: null };

const cache = new Map();
let generation = 0; // rises whenever the store has changed
let ownGeneration = 0; // rises only when this page has changed it
let storeRevision = null;
let running = 0;

// Returns `{ data, error }`. With `values` null it asks for nothing.
export function useData(name, values, options) {
  const { pages, error } = usePages(name, values, options);
  return { data: pages?.[0], error };
}

// Returns the `pages` so far, their `items`, and a function for `more` if there are any.
// - `keepsLast` shows the previous answer while the one for new values is on its way.
// - `polls` is for what is not in the store, so that the store's revision says nothing of it.
// - With `isLive` off, it is loaded again only after the user's own changes.
// - `request` takes the place of a plain call.
export function usePages(name, values, { keepsLast = false, polls = false, isLive = true, request = get } = {}) {
  const entry = values && entryFor(`${name}?${encoded(values)}`);
  useLayoutEffect(() => {
    if (entry) loadIfDue(entry, isLive ? generation : ownGeneration, (cursor) => request(name, { ...values, cursor }));
  });
  useLayoutEffect(() => {
    if (!entry) return undefined;
    entry.users += 1;
    return () => (entry.users -= 1);
  }, [entry]);
  useEffect(() => {
    if (!(polls && entry)) return undefined;
    const timer = setInterval(() => document.hidden || expire(entry), 2 * POLL_MS);
    return () => clearInterval(timer);
  }, [entry, polls]);

  const last = useRef(null);
  if (entry?.pages || entry?.error || !keepsLast) last.current = entry;
  const { pages, error } = last.current ?? {};
  const more = () => {
    entry.wanted = (entry.pages?.length ?? 0) + 1;
    redraw();
  };
  const items = pages?.flatMap((page) => page.items ?? []);
  return { pages, error, items, more: pages?.at(-1).cursor ? more : null, isLoading: Boolean(entry?.isLoading) };
}

// Makes a change, and then brings the page up to date, even if the change was refused.
export function change(name, values) {
  return whileBusy(async () => {
    try {
      return await post(name, values);
    } catch (error) {
      if (error.status === 401) askToSignIn(error);
      throw error;
    } finally {
      refresh();
    }
  });
}

export function refresh({ isOwn = true } = {}) {
  if (isOwn) ownGeneration += 1;
  generation += 1;
  redraw();
}

// Forgotten text must not show again for a moment on the way back to another screen.
export function dropUnused() {
  for (const [key, entry] of cache) if (!entry.users) cache.delete(key);
}

// Notes the store's revision, and from then on watches it.
export async function watchStore() {
  connection.needsToken ||= isOnTeamServer && !savedToken();
  await poll();
  const loop = async () => {
    if (!document.hidden) await poll();
    setTimeout(loop, POLL_MS);
  };
  setTimeout(loop, POLL_MS);
}

// Sets `data-busy` on the page until some work is done and drawn.
export async function whileBusy(work) {
  running += 1;
  document.documentElement.toggleAttribute("data-busy", true);
  try {
    return await work();
  } finally {
    await redraw();
    running -= 1;
    document.documentElement.toggleAttribute("data-busy", running > 0);
  }
}

export function askToSignIn(error) {
  connection.needsToken = true;
  connection.refusal = error.message;
}

async function poll() {
  if (connection.needsToken) return;
  try {
    const { revision } = await get("revision");
    if (revision !== storeRevision || connection.problem) refresh({ isOwn: false });
    storeRevision = revision;
    connection.problem = null;
  } catch (error) {
    if (error.status === 401) askToSignIn(error);
    else connection.problem = error.message;
    redraw();
  }
}

function entryFor(key) {
  const entry = cache.get(key) ?? { pages: null, error: null, wanted: 1, generation: -1, isLoading: false, users: 0 };
  cache.delete(key); // the least recently used stays first
  cache.set(key, entry);
  if (cache.size > MOST_CACHED) cache.delete(cache.keys().next().value);
  return entry;
}

function expire(entry) {
  entry.generation = -1;
  redraw();
}

// One load runs at a time. A change that comes meanwhile is picked up by the redraw at its end.
function loadIfDue(entry, current, loadPage) {
  const isCurrent = entry.generation === current;
  const lacksPages = entry.pages?.at(-1).cursor && entry.pages.length < entry.wanted;
  if (entry.isLoading || connection.needsToken || (isCurrent && !lacksPages)) return;
  Object.assign(entry, { isLoading: true, generation: current });
  whileBusy(async () => {
    const pages = isCurrent ? [...entry.pages] : [];
    try {
      do pages.push(await loadPage(pages.at(-1)?.cursor));
      while (pages.length < entry.wanted && pages.at(-1).cursor);
      Object.assign(entry, { pages, error: null });
    } catch (error) {
      entry.wanted = entry.pages?.length ?? 1;
      if (error.status === 401) askToSignIn(error);
      else entry.error = error;
      if (error.status === 403 || error.status === 404) entry.pages = null; // it is gone, and not just out of reach
    }
    entry.isLoading = false;
  });
}
