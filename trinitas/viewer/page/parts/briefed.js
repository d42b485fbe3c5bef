// Which memories of a list are in the next briefing, as the briefing itself says.

import { link, linkTo } from "../address.js";
import { useData } from "../data.js";
import { Check } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";
import { Icon, Problem } from "./basics.js";
import { projectOf } from "./one-project.js";

// Returns a `line` for the head of the screen, and a function that gives a card its `mark`.
export function useBriefed(place, overview, isWanted = true) {
  const ns = projectOf(place, overview);
  // A briefing costs more than a list does, so in a large store it is made only when the user asks.
  const asks = isWanted && ns && (place.briefed || !overview.is_large);
  const { data, error } = useData("briefing", asks ? { ns } : null);
  const mark = (item) =>
    data && html`
      <p class="row briefed">
        <span class="fact">${data.shown.includes(item.id) ? html`<${Icon} of=${Check} />In` : "Not in"} the next briefing</span>
      </p>`;
  if (!isWanted) return { mark };
  if (error) return { mark, line: html`<${Problem} error=${error} />` };
  let words = html`<a class="text-link" href=${linkTo("briefing", { ns })}>Read the next briefing of ${ns}</a>`;
  if (!ns) words = "Choose a project to see which of them are in its next briefing.";
  else if (!asks) {
    words = html`<a class="text-link" href=${link({ briefed: "yes" })}>Show which are in the next briefing</a>`;
  }
  return { mark, line: html`<p class="row filters soft">${words}</p>` };
}
