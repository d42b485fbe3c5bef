// What differs between two texts, word by word.

import { diffWordsWithSpace } from "../vendor/diff.js";
import { h, html, useMemo } from "../vendor/preact.js";

const MOST_EDITS = 1500;
const CONTEXT = 160;

// One text, with what went struck out and what came underlined. Long stretches that stayed are shortened.
export function Difference({ before, after }) {
  const parts = useParts(before, after);
  const pieces = parts.map((part) => (part.added || part.removed ? marked(part) : shortened(part.value)));
  return html`<div class="plain difference">${pieces}</div>`;
}

// One of two texts that stand side by side, with the words that the other lacks marked.
export function OneSide({ before, after, side }) {
  const parts = useParts(before, after).filter((part) => !(side === "before" ? part.added : part.removed));
  return html`<div class="plain difference one-side">${parts.map(marked)}</div>`;
}

function useParts(before, after) {
  // Texts with little in common would take long, and are shown as wholly replaced.
  const wholly = [
    { value: before, removed: true },
    { value: after, added: true },
  ];
  const options = { maxEditLength: MOST_EDITS };
  return useMemo(() => joined(diffWordsWithSpace(before, after, options) ?? wholly), [before, after]);
}

// Makes one change of those that only a space separates, so that a phrase is replaced as a phrase.
function joined(parts) {
  const isChange = (part) => Boolean(part?.added || part?.removed);
  const result = [];
  let [went, came] = ["", ""];
  const endChange = () => {
    if (went) result.push({ value: went, removed: true });
    if (came) result.push({ value: came, added: true });
    [went, came] = ["", ""];
  };
  parts.forEach((part, place) => {
    const isBridge = part.value === " " && isChange(parts[place - 1]) && isChange(parts[place + 1]);
    if (isChange(part) || isBridge) {
      if (!part.added) went += part.value;
      if (!part.removed) came += part.value;
    } else {
      endChange();
      result.push(part);
    }
  });
  endChange();
  return result;
}

function marked({ value, added, removed }) {
  if (added) return h("ins", null, value);
  return removed ? h("del", null, value) : value;
}

function shortened(text) {
  if (text.length <= 3 * CONTEXT) return text;
  return [text.slice(0, CONTEXT), html`<span class="soft"> […] </span>`, text.slice(-CONTEXT)];
}
