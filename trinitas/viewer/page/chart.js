// Activity over time. Each bar is a link to its days.

import { counted, h, soft } from "/dom.js";
import { link } from "/place.js";

const BARS = 72;
const DAY_MS = 86_400_000;
const iso = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);
const named = (day) => new Date(day * DAY_MS).toLocaleDateString(undefined, { dateStyle: "medium", timeZone: "UTC" });

// `days` holds pairs of a local day, counted from 1970, and its count.
export function chart(days, since) {
  const last = days.at(-1)[0];
  const width = Math.ceil((last - days[0][0] + 1) / BARS);
  const first = last - BARS * width + 1;
  const counts = Array(BARS).fill(0);
  for (const [day, count] of days) counts[Math.floor((day - first) / width)] += count;
  const highest = Math.max(...counts);
  const bars = counts.map((count, place) => {
    const start = first + place * width;
    const isChosen = count > 0 && since === iso(start);
    const height = Math.max(100 * count / highest, 5);
    const range = isChosen ? { since: null, until: null } : { since: iso(start), until: iso(start + width - 1) };
    return count > 0 && h("svg:a", { href: link(range), tabindex: -1, "aria-current": isChosen && "true" },
      h("title", {}, `${named(start)}: ${count.toLocaleString()}`),
      h("rect", { class: "hit", x: place * 10, width: 10, height: 100 }),
      h("rect", { class: "bar", x: place * 10 + 1, y: 100 - height, width: 8, height }));
  });
  const total = counted(counts.reduce((sum, count) => sum + count), "memory", "memories");
  return h("figure", { class: "card chart" },
    h("figcaption", { class: "row" }, h("strong", {}, total), soft(`a bar for ${width === 1 ? "each day" : `every ${width} days`}`)),
    h("svg", { viewBox: `0 0 ${BARS * 10} 100`, preserveAspectRatio: "none", role: "img", "aria-label": "Activity over time" }, bars),
    h("div", { class: "row" }, soft(named(first)), h("span", { class: "soft push" }, named(last))));
}
