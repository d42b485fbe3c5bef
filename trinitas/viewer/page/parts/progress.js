// Says what the page is waiting for, once that has taken a second. It takes neither clicks nor the focus.

import { progress } from "../data.js";
import { html } from "../vendor/preact.js";

// By the call's name in the API. Any other is only "Working".
const DOING = new Map(
  Object.entries({
    concerns: "Comparing the notes",
    found: "Looking for memories",
    briefing: "Making the briefing",
    payoff: "Making the report",
    team_folders: "Comparing the files with your memories",
    forgetting: "Finding what goes with it",
    forget: "Erasing",
    update: "Saving",
    replace: "Saving",
  }),
);

// A screen reader hears the words once, and not each second.
export function Progress() {
  const doing = DOING.get(progress.calls.find((name) => DOING.has(name))) ?? "Working";
  return html`
    <div class="progress" role="status" aria-label="Progress">
      ${progress.seconds > 0 && html`
        <p><progress aria-hidden="true" />${doing}…<span class="soft" aria-hidden="true">${progress.seconds} s</span></p>`}
    </div>`;
}
