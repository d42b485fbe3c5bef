// Which lessons this browser has not shown yet. Those that were there at its very first visit count as seen.

import { useData } from "../data.js";
import { redraw } from "../drawing.js";
import { useLayoutEffect, useRef } from "../vendor/preact.js";

const keyOf = (overview) => ["seenLessons", overview?.server, overview?.caller].join(" ");

function seenIds(overview) {
  const saved = localStorage.getItem(keyOf(overview));
  return saved === null ? null : new Set(saved.split(" "));
}

function markSeen(overview, ids) {
  localStorage.setItem(keyOf(overview), [...new Set([...(seenIds(overview) ?? []), ...ids])].join(" "));
  redraw();
}

// Returns the ids of a project's lessons that have not been shown.
export function useUnseen(ns, overview) {
  const seen = seenIds(overview);
  const { data } = useData("lesson_ids", overview ? { ns: seen && ns } : null);
  useLayoutEffect(() => {
    if (data && !seen) markSeen(overview, data.ids);
  });
  return seen && data ? data.ids.filter((id) => !seen.has(id)) : [];
}

// Marks the unseen among some lessons as seen. Returns their ids, which stay new until the screen is left.
export function useNewlyShown(lessons, overview) {
  const shown = useRef(new Set()).current;
  const seen = seenIds(overview);
  const unseen = seen ? lessons.filter((one) => !seen.has(one.id)) : [];
  for (const one of unseen) if (!one.removed) shown.add(one.id);
  useLayoutEffect(() => {
    if (unseen.length && !document.hidden) markSeen(overview, unseen.map((one) => one.id));
  });
  return shown;
}
