// Lists of memories, searched or newest first.

import { go, link } from "../address.js";
import { useData, usePages, whileBusy } from "../data.js";
import { instants } from "../dates.js";
import { ByDay, counted, Empty, Header, More } from "../parts/basics.js";
import { useBriefed } from "../parts/briefed.js";
import { Card } from "../parts/cards.js";
import { Chart } from "../parts/chart.js";
import { Choice, Dates, WhoseChoice } from "../parts/filters.js";
import { html, useLayoutEffect, useRef, useState } from "../vendor/preact.js";
import { Welcome } from "./timeline.js";

const TYPING_PAUSE_MS = 90;

export function Memories(props) {
  if (!props.overview.namespaces.length) return html`<${Header} title="Memories" /><${Welcome} />`;
  return html`<${List} ...${props} title="Memories" hasChart />`;
}

export const Decisions = (props) => html`
  <${List} ...${props} title="Decisions" onlyDecisions about="What was decided, rejected or put off."
    whenEmpty="Agents record them, and they are learnt from your sessions along with your lessons." />`;

export const Pinned = (props) => html`
  <${List} ...${props} title="Pinned" state="pinned" about="These are put forward for each briefing, which has limited room."
    whenEmpty=${props.overview.can_edit ? "Open a memory and choose Pin." : "Ask your agent to pin a memory."} />`;

export const Archived = (props) => html`
  <${List} ...${props} title="Archived" state="archived"
    about="These are kept, but agents neither find them nor are told them."
    whenEmpty="What you archive or silence is listed here." />`;

// `onlyDecisions` and `state` fix those filters. Otherwise the user chooses them.
function List({ place, overview, title, about, whenEmpty, hasChart, onlyDecisions, state }) {
  const q = usePaused(place.q?.trim() ? place.q : undefined);
  const filter = {
    ns: place.ns,
    type: place.type,
    only_decisions: onlyDecisions,
    tag: place.tag,
    whose: place.whose,
    state: state ?? (place.retired ? "any" : null),
  };
  const list = usePages("found", { ...filter, q, ...instants(place) }, { keepsLast: true });
  const answer = list.pages?.[0];
  const facets = useData("facets", { ns: place.ns }, { keepsLast: true }).data;
  const isNarrowed = q || place.type || place.tag || place.whose || place.since || place.until;
  const briefed = useBriefed(place, overview, state === "pinned" && list.items?.length > 0);
  const cards = (items) => items.map((item) => html`
    <${Card} key=${item.id} item=${item} clock=${!answer.mode}>${briefed.mark(item)}<//>`);
  return html`
    <${Header} title=${title} about=${about} />
    ${briefed.line}
    ${hasChart && !q && html`<${Chart} filter=${filter} since=${place.since} until=${place.until} />`}
    <div class="row filters">
      ${!onlyDecisions && html`<${Choice} name="type" label="Type" any="Any type" counts=${facets?.types} />`}
      <${Choice} name="tag" label="Tag" any="Any tag" counts=${facets?.tags} />
      <${WhoseChoice} hasTeammates=${Boolean(overview.caller)} />
      ${!state && html`
        <label class="row tight check soft" title="Archived, expired and replaced memories too">
          <input type="checkbox" checked=${Boolean(place.retired)}
            onChange=${({ target }) => go(link({ retired: target.checked }))} />
          Out of use too
        </label>`}
      <${Dates} />
    </div>
    <div role="status" class="how">${answer?.mode && html`
      <${HowFound} answer=${answer} hits=${list.items} hasMore=${list.more} />`}</div>
    ${list.items?.length === 0 && html`
      <${Empty} title=${isNarrowed ? "Nothing matches" : "None yet"}>
        <p>${isNarrowed ? "Try fewer words, or take a filter off." : whenEmpty}</p>
      <//>`}
    ${answer?.mode ? cards(list.items) : html`<${ByDay} items=${list.items ?? []}>${cards}<//>`}
    <${More} of=${list} label=${q ? "Show more" : "Show older"} />`;
}

// Says how the hits were really found, which is not always how they were looked for.
function HowFound({ answer, hits, hasMore }) {
  const usedMeaning = answer.mode === "hybrid" && hits.some((hit) => hit.why.includes("meaning"));
  const count = hasMore ? `The best ${hits.length} hits` : counted(hits.length, "hit");
  const waiting =
    answer.unembedded > 0 &&
    `${counted(answer.unembedded, "memory in the store has", "memories in the store have")} no embedding yet, so only keywords find those.`;
  return html`
    <h2>${count}, by ${usedMeaning ? "keywords and meaning" : "keywords"}.</h2> <span>${answer.note || waiting}</span>`;
}

// Returns a value once it has stopped changing. The address follows each key at once, and only the search waits.
function usePaused(value) {
  const [settled, setSettled] = useState(value);
  const latest = useRef(value);
  latest.current = value;
  useLayoutEffect(() => {
    if (value === settled) return;
    whileBusy(async () => {
      if (value) await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
      if (latest.current === value) setSettled(value);
    });
  }, [value]);
  // Only typing waits. After Back, the cached list must be there at once, to be scrolled to its place.
  return value && document.activeElement.id === "search" ? settled : value;
}
