// Loading data, and keeping it current. Answers are cached, so a screen that the user returns to is whole at once.
// Whenever the store changes, all that is on the page is loaded again, with as many pages as it had.

import { redraw } from "./drawing.js";
import { encoded, get, post, savedToken, isOnTeamServer } from "./server.js";
import { useEffect, useLayoutEffect, useRef } from "./vendor/preact.js";

const POLL_MS = 2000;
const MOST_CACHED = 200;
const MOST_AT_ONCE = 3;

// `refusal` says why the last token or login was refused.
export const connection = { needsToken: false, refusal: "", problem: null };

// The `calls` that are under way, each by its name in the API, and for how many whole `seconds` the page has waited.
export const progress = { calls: [], seconds: 0 };

const cache = new Map();
let generation = 0; // rises whenever the store has changed
let ownGeneration = 0; // rises only when this page has changed it
let storeRevision = null;
let clock = null;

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
  const entry = values && entryFor(name, values);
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
  }, name);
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

// Sets `data-busy` on the page until some work is done and drawn. If that takes a second, `Progress` shows it.
export async function whileBusy(work, name = null) {
  if (progress.calls.push(name) === 1) setBusy(true);
  try {
    return await work();
  } finally {
    await redraw();
    progress.calls.splice(progress.calls.indexOf(name), 1);
    if (progress.seconds) redraw();
    if (!progress.calls.length) setBusy(false);
  }
}

function setBusy(isBusy) {
  document.documentElement.toggleAttribute("data-busy", isBusy);
  clearInterval(clock);
  progress.seconds = 0;
  if (!isBusy) return;
  clock = setInterval(() => {
    progress.seconds += 1;
    redraw();
  }, 1000);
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

function entryFor(name, values) {
  const key = `${name}?${encoded(values)}`;
  const entry = cache.get(key) ?? { name, pages: null, error: null, wanted: 1, generation: -1, users: 0 };
  cache.delete(key); // the least recently used stays first
  cache.set(key, entry);
  const isSpare = ([, one]) => one !== entry && !one.users && (one.pages || one.error);
  if (cache.size > MOST_CACHED) cache.delete([...cache].find(isSpare)?.[0]);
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
  // A browser has only six connections to a server. One kind of slow call, as for each letter typed, leaves some free.
  if ([...cache.values()].filter((one) => one.name === entry.name && one.isLoading).length >= MOST_AT_ONCE) return;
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
  }, entry.name);
}
