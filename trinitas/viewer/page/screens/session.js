// One session: its talk, with the agent's steps and what it was told in their places.

import { address, fileLink, go, link } from "../address.js";
import { useData, usePages } from "../data.js";
import { dayName, dayOf, fullTime } from "../dates.js";
import { Button, counted, Header, Icon, More, Problem } from "../parts/basics.js";
import { Opener } from "../parts/cards.js";
import { Injection, useToldMemories } from "../parts/injection.js";
import { Commit, Digest, Facts, Title } from "../parts/session-facts.js";
import { Step } from "../parts/steps.js";
import { backTo, beforeReload, useStepMemory, wasVisited } from "../position.js";
import { ArrowLeft } from "../vendor/lucide.js";
import { html, useLayoutEffect, useRef, useState } from "../vendor/preact.js";

const NEARBY_PIXELS = 120;
const MOST_MARKS = 500;

const timeOf = (stepOrInjection) => Date.parse(stepOrInjection.created_at ?? stepOrInjection.time);

export function Session({ place, overview }) {
  const which = { session_id: place.session, ns: place.in ?? place.ns };
  const { data: session, error } = useData("session", which);
  const log = useData("injected", which, { polls: true });
  const injected = log.data?.items.find((one) => !session || one.ns === session.ns);
  const back = html`<a class="button quiet back" href=${backTo("timeline")}><${Icon} of=${ArrowLeft} />Timeline</a>`;
  const [jump, setJump] = useState(null); // a new one starts the steps afresh, even if the address stays
  if (error?.status === 404 && injected) {
    return html`${back}<${OnlyTold} injected=${injected} canEdit=${overview.can_edit} />`;
  }
  if (!(log.data || log.error)) return back;
  if (!session) return html`${back}<${Problem} error=${error} />`;
  const screen = address(place);
  const goToTheEnd = () => {
    const end = { at: session.last_id, words: null };
    go(link(end));
    setJump({ screen: address({ ...place, ...end }), number: (jump?.number ?? 0) + 1 });
  };
  return html`
    ${back}
    <header class="session-head stack">
      <h1><${Title} session=${session} /></h1>
      <${Facts} session=${session}><span class="soft push">${fullTime(session.first_at)}</span><//>
      <${Digest} digest=${session.digest} />
    </header>
    <div class="session-body">
      <${Summary} session=${session} injected=${injected} onEnd=${goToTheEnd} />
      <${Steps} key="${screen} ${jump?.number}" place=${place} session=${session} entries=${injected?.entries ?? []}
        canEdit=${overview.can_edit} isAtTheEnd=${jump?.screen === screen} />
    </div>`;
}

// A session that has been told something, and of which nothing is stored.
function OnlyTold({ injected, canEdit }) {
  const told = useToldMemories(injected.entries);
  const about = "None of its turns is stored, perhaps because its first reply has not ended. It was told this.";
  return html`
    <${Header} title=${html`<${Title} session=${injected} />`} about=${about} />
    ${injected.entries.map((entry) => html`<${Injection} entry=${entry} told=${told} canEdit=${canEdit} />`)}`;
}

function Summary({ session, injected, onEnd }) {
  const { files, commits, digest } = session;
  return html`
    <section class="summary" aria-label="Summary">
      <div class="row tight">
        <${Button} class="quiet" onClick=${onEnd}>Go to the end<//>
        ${digest && html`<${Opener} id=${digest.id} class="button quiet" data-item=${undefined}>Open the digest<//>`}
      </div>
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
    </section>`;
}

// The steps run from the one whose id is `place.at`, or from the start, and can be extended both ways. After a
// reload they run from the one that was on the screen.
function Steps({ place, session, entries, canEdit, isAtTheEnd }) {
  const screen = address(place);
  const resumed = beforeReload?.screen === screen && !isAtTheEnd ? beforeReload : null;
  const at = resumed?.at ?? place.at;
  const which = { session_id: session.session_id, ns: session.ns, at, hit: place.words && place.at, q: place.words };
  const later = usePages("steps", which);
  const earlier = usePages("steps", at ? { ...which, earlier: true } : null);
  const told = useToldMemories(entries);
  const isLoaded = Boolean(later.items && (earlier.items || !at) && (told.byId || told.error));
  const steps = isLoaded ? [...(earlier.items ?? []).toReversed(), ...later.items] : [];

  const list = useRef(null);
  useStepMemory(screen);
  useLayoutEffect(() => {
    if (!isLoaded || !at) return;
    // This waits for the frame, which sets the scroll position whenever the screen changes.
    queueMicrotask(() => {
      const main = document.querySelector("main");
      const step = list.current.querySelector(`[data-step="${CSS.escape(at)}"]`);
      if (isAtTheEnd || !step) main.scrollTop = main.scrollHeight; // a digest is last, and is not a step
      else if (wasVisited(screen) && main.scrollTop > 0) return;
      else if (resumed) putBack(main, step, resumed.offset);
      else bringIntoView(step);
    });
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

// A step that had been unfolded is short again, and must not be scrolled past.
function putBack(main, step, offset) {
  const { top, height } = step.getBoundingClientRect();
  main.scrollBy(0, top - (offset > -height ? offset : 0));
}

// Shows the place in a step where most of the highlighted words stand together, or else its start.
function bringIntoView(step) {
  const marks = [...step.querySelectorAll("mark")].slice(-MOST_MARKS).map((element) => ({
    element,
    word: element.textContent.toLowerCase(),
    top: element.getBoundingClientRect().top,
  }));
  const wordsNear = ({ top }) =>
    new Set(marks.filter((one) => Math.abs(one.top - top) < NEARBY_PIXELS).map((one) => one.word)).size;
  const counts = marks.map(wordsNear);
  const best = marks[counts.indexOf(Math.max(...counts))]?.element;
  (best ?? step.querySelector(".speaker") ?? step).scrollIntoView({ block: "center" });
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
