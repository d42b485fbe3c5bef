// One session: its talk, with the agent's steps and what it was told in their places.

import { address, fileLink, link, linkTo } from "../address.js";
import { useData, usePages } from "../data.js";
import { dayName, dayOf, fullTime } from "../dates.js";
import { Button, counted, Icon, More, Problem } from "../parts/basics.js";
import { Opener } from "../parts/cards.js";
import { Injection, useToldMemories } from "../parts/injection.js";
import { Commit, Digest, Facts, Title } from "../parts/session-facts.js";
import { Step } from "../parts/steps.js";
import { wasVisited } from "../position.js";
import { ArrowLeft } from "../vendor/lucide.js";
import { html, useLayoutEffect, useRef } from "../vendor/preact.js";

const timeOf = (stepOrInjection) => Date.parse(stepOrInjection.created_at ?? stepOrInjection.time);

export function Session({ place, overview }) {
  const which = { session_id: place.session, ns: place.in ?? place.ns };
  const { data: session, error } = useData("session", which);
  const log = useData("injected", which, { polls: true });
  const injected = log.data?.items.find((one) => !session || one.ns === session.ns);
  const back = html`<a class="button quiet back" href=${linkTo("timeline")}><${Icon} of=${ArrowLeft} />Timeline</a>`;
  if (!session || !(log.data || log.error)) return html`${back}<${Problem} error=${error} />`;
  return html`
    ${back}
    <header class="session-head stack">
      <h1><${Title} session=${session} /></h1>
      <${Facts} session=${session}><span class="soft push">${fullTime(session.first_at)}</span><//>
      <${Digest} digest=${session.digest} />
    </header>
    <div class="session-body">
      <${Summary} session=${session} injected=${injected} />
      <${Steps} key=${address(place)} place=${place} session=${session} entries=${injected?.entries ?? []}
        canEdit=${overview.can_edit} />
    </div>`;
}

function Summary({ session, injected }) {
  const { files, commits, digest } = session;
  return html`
    <section class="summary" aria-label="Summary">
      <div>
        <h2 class="label">Told by memory</h2>
        <p>${injected
          ? `${counted(injected.tokens, "token")}, in ${counted(injected.entries.length, "injection")}`
          : html`<span class="soft">Nothing is in this machine's log.</span>`}</p>
      </div>
      ${commits.length > 0 && html`
        <div>
          <h2 class="label">Commits</h2>
          ${commits.map((commit) => html`<${Commit} key=${commit.id} item=${commit} />`)}
        </div>`}
      ${files.length > 0 && html`
        <div>
          <h2 class="label">${counted(files.length, "file")} changed</h2>
          <div class="paths">
            ${files.map((path) => html`
              <a key=${path} class="one-line" href=${fileLink(session.ns, path)}
                title=${path}>${path.split("/").at(-1)}</a>`)}
          </div>
        </div>`}
      <div class="row tight">
        <a class="button quiet" href=${link({ at: session.last_id })}>Go to the end</a>
        ${digest && html`<${Opener} id=${digest.id} class="button quiet" data-item=${undefined}>Open the digest<//>`}
      </div>
    </section>`;
}

// The steps run from the one whose id is `place.at`, or from the start, and can be extended both ways.
function Steps({ place, session, entries, canEdit }) {
  const which = { session_id: session.session_id, ns: session.ns, at: place.at };
  const later = usePages("steps", which);
  const earlier = usePages("steps", place.at ? { ...which, earlier: true } : null);
  const told = useToldMemories(entries);
  const isLoaded = Boolean(later.items && (earlier.items || !place.at) && (told.byId || told.error));
  const steps = isLoaded ? [...(earlier.items ?? []).toReversed(), ...later.items] : [];

  const list = useRef(null);
  const elementOf = (id) => list.current.querySelector(`[data-step="${CSS.escape(id)}"]`);
  useLayoutEffect(() => {
    if (!isLoaded || !place.at) return;
    const target = elementOf(place.at) ?? list.current.lastElementChild; // a digest is last, and is not a step
    const wasPutBack = wasVisited(address(place)) && document.querySelector("main").scrollTop > 0;
    if (!wasPutBack) target?.scrollIntoView({ block: "center" });
  }, [isLoaded]);
  const showEarlier = useSteadyPrepend(list, earlier);

  const drawn = (one) =>
    one.reasons
      ? html`<${Injection} key="${one.time} ${one.reasons}" entry=${one} told=${told} canEdit=${canEdit} />`
      : html`<${Step} key=${one.id} item=${one} isTarget=${one.id === place.at} host=${session.host} />`;
  const merged = isLoaded ? withInjections(steps, entries, earlier.more, later.more) : [];
  const listed = merged.filter((one) => one.type !== "session"); // the digest is at the top
  const children = [...Map.groupBy(listed, (one) => dayOf(timeOf(one)))].flatMap(([day, some]) => [
    day !== dayOf(session.first_at) && html`<p key=${day} class="label">${dayName(day)}</p>`,
    ...some.map(drawn),
  ]);
  return html`
    <section class="talk" aria-label="Talk and activity">
      <h2 class="unseen">Talk and activity</h2>
      ${earlier.more && html`<${Button} class="more" onClick=${showEarlier}>Show earlier<//>`}
      <${Problem} error=${earlier.error} />
      <div ref=${list} class="steps">${children}</div>
      <${More} of=${later} label="Show later" />
    </section>`;
}

// Returns a function that loads earlier steps above the others, and keeps those where they are on the screen.
function useSteadyPrepend(list, earlier) {
  const anchor = useRef(null);
  useLayoutEffect(() => {
    if (!anchor.current) return;
    const { element, top } = anchor.current;
    document.querySelector("main").scrollBy(0, element.getBoundingClientRect().top - top);
    anchor.current = null;
  }, [earlier.pages?.length]);
  return () => {
    const element = list.current.querySelector("[data-step]");
    anchor.current = { element, top: element.getBoundingClientRect().top };
    earlier.more();
  };
}

// Puts injections among the steps by their time. Those beyond an end that has more steps wait for these.
function withInjections(steps, entries, hasEarlier, hasLater) {
  const from = hasEarlier ? timeOf(steps[0]) : -Infinity;
  const to = hasLater ? timeOf(steps.at(-1)) : Infinity;
  const within = entries.filter((entry) => from <= timeOf(entry) && timeOf(entry) <= to);
  return [...steps, ...within].sort((one, other) => timeOf(one) - timeOf(other));
}
