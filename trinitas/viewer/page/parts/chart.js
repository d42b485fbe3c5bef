// How many memories were written when. Each bar is a link to its days.

import { link } from "../address.js";
import { useData } from "../data.js";
import { dayFromNumber, dayNumber, dayOf, shortDate, startOf } from "../dates.js";
import { html, useMemo } from "../vendor/preact.js";
import { counted } from "./basics.js";

const FEWEST_BARS = 30;
const MOST_BARS = 72;

// The server counts by periods so short that none spans a local midnight, in summer or in winter.
const offsets = [0, 6].map((month) => new Date(new Date().getFullYear(), month).getTimezoneOffset());
const MINUTES = offsets.every((offset) => offset % 60 === 0) ? 60 : 15;

const named = (day) => shortDate(startOf(day));

export function Chart({ filter, since, until }) {
  const { data } = useData("periods", { ...filter, minutes: MINUTES }, { keepsLast: true });
  const bars = useMemo(() => barsOf(data?.periods ?? []), [data]);
  if (!data) return html`<div class="card chart"></div>`; // holds the place, so that the list does not jump
  if (!bars.length) return null;
  const highest = Math.max(...bars.map((bar) => bar.count));
  const total = bars.reduce((sum, bar) => sum + bar.count, 0);
  const days = dayNumber(bars[0].until) - dayNumber(bars[0].since) + 1;
  const drawn = (bar, place) => {
    const isChosen = since === bar.since && until === bar.until;
    const height = Math.max((100 * bar.count) / highest, 5);
    const range = isChosen ? { since: null, until: null } : { since: bar.since, until: bar.until };
    return html`
      <a key=${bar.since} href=${link(range)} tabindex="-1" class=${isChosen ? "chosen" : ""}>
        <title>${days > 1 ? `${named(bar.since)} to ` : ""}${named(bar.until)}: ${bar.count.toLocaleString()}</title>
        <rect class="target" x=${place * 10} width="10" height="100" />
        <rect class="bar" x=${place * 10 + 1} y=${100 - height} width="8" height=${height} />
      </a>`;
  };
  // The date fields do for a keyboard what the bars do for a mouse.
  return html`
    <figure class="card chart">
      <figcaption class="row">
        <strong>${counted(total, "memory", "memories")}</strong>
        <span class="soft">a bar for ${days === 1 ? "each day" : `every ${days} days`}</span>
      </figcaption>
      <svg viewBox="0 0 ${bars.length * 10} 100" preserveAspectRatio="none" aria-hidden="true">
        ${bars.map((bar, place) => bar.count > 0 && drawn(bar, place))}
      </svg>
      <div class="row soft">
        <span>${named(bars[0].since)}</span><span class="push">${named(bars.at(-1).until)}</span>
      </div>
    </figure>`;
}

// `periods` has pairs of a period's number and its count, oldest first.
function barsOf(periods) {
  if (!periods.length) return [];
  const days = periods.map(([period, count]) => [dayNumber(dayOf(period * MINUTES * 60_000)), count]);
  const last = days.at(-1)[0];
  const span = last - days[0][0] + 1;
  const width = Math.ceil(span / MOST_BARS);
  const length = Math.max(Math.ceil(span / width), FEWEST_BARS);
  const first = last - length * width + 1;
  const bars = Array.from({ length }, (_, place) => {
    const start = first + place * width;
    return { since: dayFromNumber(start), until: dayFromNumber(start + width - 1), count: 0 };
  });
  for (const [day, count] of days) bars[Math.floor((day - first) / width)].count += count;
  return bars;
}
