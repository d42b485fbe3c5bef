// The frame: the side bar, the search box, the current screen and the pane.

import { address, go, here, link, linkTo } from "./address.js";
import { askToSignIn, connection, useData, watchStore, whileBusy } from "./data.js";
import { mount } from "./drawing.js";
import { onKey } from "./keyboard.js";
import { DraftReminder } from "./pane/drafts.js";
import { Pane } from "./pane/pane.js";
import { Guarded, Icon, Problem } from "./parts/basics.js";
import { Notices } from "./parts/notices.js";
import { Progress } from "./parts/progress.js";
import { SideBar } from "./parts/side-bar.js";
import { SignIn } from "./parts/sign-in-dialog.js";
import { keepFocus, usePaneFocus, useScrollMemory } from "./position.js";
import { screenOf } from "./screens/index.js";
import { isOnTeamServer } from "./server.js";
import { finishSignOn } from "./sign-on.js";
import { Search } from "./vendor/lucide.js";
import { html, useLayoutEffect } from "./vendor/preact.js";

// Otherwise anybody could send a link that signs its reader in as somebody else.
const TOKEN_IN_LINK = "The link's token was refused: a team's server takes a token only from this form.";

function App() {
  const { id, ...place } = here();
  const screen = screenOf(place);
  const { data, error } = useData("overview", { ns: place.ns }, { keepsLast: true });
  // A bookmark may name a project that is out of reach. The others must still be on offer.
  const ofAll = useData("overview", error && place.ns ? {} : null).data;
  const overview = data ?? ofAll;
  const isOpening = !location.hash;
  const lessons = useData("lesson_ids", isOpening && overview ? { ns: openingProject(overview) } : null);

  useScrollMemory(address(place));
  usePaneFocus(overview && id);
  useLayoutEffect(() => {
    if (lessons.data || lessons.error) {
      const view = lessons.data?.ids.length ? "lessons" : "timeline";
      go(address({ view, ns: openingProject(overview) }), { replace: true });
    }
    document.title = `${place.q || place.path || screen.name} · Trinitas`;
  });

  return html`
    <button class="skip" onClick=${() => document.querySelector("main").focus()}>Skip to the content</button>
    <${SideBar} place=${place} overview=${overview} />
    <div class="work ${id ? "with-pane" : ""}">
      <main tabindex="0">
        <${SearchBox} place=${place} screen=${screen} />
        <div id="view">
          ${connection.problem && html`<p class="callout warning" role="alert">${connection.problem}</p>`}
          <${DraftReminder} />
          ${!overview && !connection.problem && html`<${Problem} error=${error} />`}
          ${overview && !isOpening && html`
            <${Guarded} key=${place.view}><${screen.component} place=${place} overview=${overview} /><//>`}
        </div>
      </main>
      ${id && overview && html`<${Pane} id=${id} overview=${overview} />`}
    </div>
    <${Notices} />
    ${connection.needsToken && html`<${SignIn} />`}`;
}

// The project that the viewer was started in, if anything is stored for it. Otherwise all are shown.
function openingProject({ home, namespaces }) {
  return namespaces.includes(home) ? home : null;
}

function SearchBox({ place, screen }) {
  const onInput = ({ target }) => {
    const q = target.value;
    // One step of history for a search, not one for each letter.
    go(screen.searches ? link({ q }) : linkTo("memories", { q }), { replace: Boolean(here().q) });
  };
  const label = `Search ${screen.searches ?? "memories"}`;
  return html`
    <div class="search" role="search">
      <${Icon} of=${Search} />
      <input id="search" type="search" placeholder=${label} aria-label=${label} autocomplete="off" maxlength="1000"
        value=${place.q ?? ""} onInput=${onInput} />
      <kbd aria-hidden="true">/</kbd>
    </div>`;
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
const query = location.search;
history.replaceState(null, "", location.pathname + location.hash); // a token or a code stays out of bookmarks
history.scrollRestoration = "manual";
addEventListener("keydown", onKey);
keepFocus();
let isReady = false;
mount(() => html`${isReady && html`<${App} />`}<${Progress} />`);
whileBusy(async () => {
  if (isOnTeamServer) await finishSignOn(query).catch(askToSignIn);
  if (isOnTeamServer && new URLSearchParams(query).has("token")) connection.refusal = TOKEN_IN_LINK;
  // With the font there first, the text does not jump, and the graph measures its labels right.
  await Promise.allSettled([watchStore(), document.fonts.load("14px Inter")]);
  isReady = true;
});
