// The project, the list of screens, and who is signed in. In a narrow window it folds into a menu.

import { address, go, linkTo } from "../address.js";
import { redraw } from "../drawing.js";
import { MENU, screenOf } from "../screens/index.js";
import { isOnTeamServer, savedToken, signOut } from "../server.js";
import { Menu, SunMoon } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";
import { Button, Icon } from "./basics.js";
import { useUnseen } from "./new-lessons.js";
import { Changes } from "./notices.js";

export const menu = { isOpen: false };

// The focus may be on an entry that is about to be hidden, so the menu's button takes it.
export function closeMenu() {
  if (menu.isOpen) document.querySelector(".side .menu").focus();
  menu.isOpen = false;
  return redraw();
}

function toggleMenu() {
  menu.isOpen = !menu.isOpen;
  redraw();
}

export function SideBar({ place, overview }) {
  const { isOpen } = menu;
  const screen = screenOf(place);
  const unseen = useUnseen(place.ns, overview).length;
  const entry = (one) => html`
    <a key=${one.view} href=${linkTo(one.view)}
      aria-current=${one.view === (screen.under ?? screen.view) ? "page" : undefined}
      onClick=${closeMenu}>
      <${Icon} of=${one.icon} />${one.name}
      ${one.view === "lessons" && unseen > 0 && html`<span class="count push">${unseen.toLocaleString()} new</span>`}
    </a>`;
  return html`
    <header class="side ${isOpen ? "open" : ""}">
      <div class="row">
        <a class="brand" href=${linkTo("timeline")} onClick=${closeMenu}>
          <img src="icon.svg" alt="" width="24" height="24" />Trinitas
        </a>
        <${Button} class="menu push" icon=${Menu} aria-expanded=${isOpen} onClick=${toggleMenu}>Menu<//>
      </div>
      <div class="folded">
        ${overview && html`<${Projects} place=${place} view=${screen.under ?? screen.view} overview=${overview} />`}
        <nav aria-label="Screens">
          ${Object.entries(MENU).map(([group, screens]) => html`<p class="label">${group}</p>${screens.map(entry)}`)}
        </nav>
        ${overview && html`<${Footer} overview=${overview} />`}
      </div>
    </header>`;
}

function projectName(ns, overview) {
  return ns === overview.own_ns ? "Your own" : ns;
}

function Projects({ place, view, overview }) {
  const names = new Set([...overview.namespaces, ...(place.ns ? [place.ns] : [])]);
  const onChange = ({ target }) => go(address({ view, q: place.q, ns: target.value }));
  return html`
    <select aria-label="Project" value=${place.ns ?? ""} onChange=${onChange}>
      <option value="">All projects</option>
      ${[...names].map((ns) => html`<option key=${ns} value=${ns}>${projectName(ns, overview)}</option>`)}
    </select>`;
}

function Footer({ overview }) {
  const who = [overview.caller?.replace(/^user:/, ""), overview.server].filter(Boolean).join(" at ");
  const hint = isOnTeamServer || overview.can_edit ? undefined : "To make changes, start the viewer with --edit.";
  const leave = async () => {
    await signOut();
    location.reload();
  };
  return html`
    <div class="foot row">
      <span class="soft" title=${hint}>
        ${who && html`${who}<br />`}${overview.can_edit ? "Editing is on" : "Read-only"}
      </span>
      <span class="row push">
        <${Changes} />
        ${savedToken() && html`<${Button} class="quiet" onClick=${leave}>Sign out<//>`}
        <${Button} class="quiet" icon=${SunMoon} aria-label="Light or dark" title="Light or dark"
          onClick=${toggleTheme} />
      </span>
    </div>`;
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.theme = dataset.theme;
}
