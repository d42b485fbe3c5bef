// Counts over time, as bars.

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

export const nameOfBar = ({ since, until }) => (since === until ? named(since) : `${named(since)} to ${named(until)}`);

// How many memories were written when. The date fields do for a keyboard what the bars do for a mouse.
export function Chart({ filter, since, until }) {
  const { data } = useData("periods", { ...filter, minutes: MINUTES }, { keepsLast: true });
  const byDay = ([period, count]) => [dayNumber(dayOf(period * MINUTES * 60_000)), count];
  const bars = useMemo(() => barsOver((data?.periods ?? []).map(byDay)), [data]);
  if (!data) return html`<div class="card chart"></div>`; // holds the place, so that the list does not jump
  if (!bars.length) return null;
  const total = bars.reduce((sum, bar) => sum + bar.count, 0);
  const linkOf = (bar) => {
    const isChosen = since === bar.since && until === bar.until;
    const range = isChosen ? { since: null, until: null } : { since: bar.since, until: bar.until };
    return { href: link(range), tabindex: "-1", class: isChosen ? "chosen" : "" };
  };
  const caption = html`<strong>${counted(total, "memory", "memories")}</strong>`;
  return html`<${Bars} bars=${bars} caption=${caption} linkOf=${linkOf} />`;
}

// Only the eye can read the bars, so the caller must give their figures in another way too.
// `linkOf` gives the attributes of a bar's link.
export function Bars({ bars, caption, linkOf, showsHighest = false, class: look = "" }) {
  const highest = Math.max(...bars.map((bar) => bar.count));
  const days = dayNumber(bars[0].until) - dayNumber(bars[0].since) + 1;
  const scale = highest ? `Highest: ${highest.toLocaleString()}` : "None";
  const drawn = (bar, place) => {
    const height = Math.max((100 * bar.count) / highest, 5);
    return html`
      <a key=${bar.since} ...${linkOf?.(bar)}>
        <title>${nameOfBar(bar)}: ${bar.count.toLocaleString()}</title>
        <rect class="target" x=${place * 10} width="10" height="100" />
        <rect class="bar" x=${place * 10 + 1} y=${100 - height} width="8" height=${height} />
      </a>`;
  };
  return html`
    <figure class="card chart ${look}">
      <figcaption class="row">
        ${caption}
        <span class="soft">a bar for ${days === 1 ? "each day" : `every ${days} days`}</span>
        ${showsHighest && html`<span class="soft push">${scale}</span>`}
      </figcaption>
      <svg viewBox="0 0 ${bars.length * 10} 100" preserveAspectRatio="none" aria-hidden="true">
        ${bars.map((bar, place) => bar.count > 0 && drawn(bar, place))}
      </svg>
      <div class="row soft">
        <span>${named(bars[0].since)}</span><span class="push">${named(bars.at(-1).until)}</span>
      </div>
    </figure>`;
}

// `days` has pairs of a day's number and a count, oldest first.
export function barsOver(days, fewest = FEWEST_BARS, most = MOST_BARS) {
  if (!days.length) return [];
  const last = days.at(-1)[0];
  const span = last - days[0][0] + 1;
  const width = Math.ceil(span / most);
  const length = Math.max(Math.ceil(span / width), fewest);
  const first = last - length * width + 1;
  const bars = Array.from({ length }, (_, place) => {
    const start = first + place * width;
    return { since: dayFromNumber(start), until: dayFromNumber(start + width - 1), count: 0 };
  });
  for (const [day, count] of days) bars[Math.floor((day - first) / width)].count += count;
  return bars;
}
