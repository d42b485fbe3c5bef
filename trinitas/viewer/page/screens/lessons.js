// What the user has asked of their agents, with their own words as the evidence.

import { linkTo, sessionLink } from "../address.js";
import { useData } from "../data.js";
import { Button, counted, Empty, Header, Icon, Problem, Time } from "../parts/basics.js";
import { Doubts, Opener } from "../parts/cards.js";
import { Tabs } from "../parts/filters.js";
import { actionsFor, LessonDialog } from "../parts/lesson-changes.js";
import { Moment, placeOf, whoseOf } from "../parts/lesson-words.js";
import { Markdown } from "../parts/markdown.js";
import { useNewlyShown } from "../parts/new-lessons.js";
import { isOnTeamServer } from "../server.js";
import { Check, FileCode, ShieldCheck, Users } from "../vendor/lucide.js";
import { html, useState } from "../vendor/preact.js";

const FIRST_QUOTATIONS = 2;
const FIRST_LESSONS = 30;

export function Lessons({ place: { ns, q = "", state }, overview }) {
  const { data, error } = useData("lesson_list", { ns });
  const all = data?.items ?? [];
  const found = all.filter((one) => matches(one, q));
  const [current, removed] = [found.filter((one) => !one.removed), found.filter((one) => one.removed)];
  const listed = state === "removed" ? removed : current;
  const briefing = useData("briefing", ns && all.length ? { ns } : null).data;
  const fresh = useNewlyShown(listed, overview);
  const [changing, setChanging] = useState(null);

  const about = "What you have asked of your agents, with your own words as the evidence.";
  const header = html`<${Header} title="Lessons" about=${about} /><${Problem} error=${error} />`;
  if (!data) return header;
  if (!all.length) return html`${header}<${NoneYet} />`;
  const tabs = [
    [`In force (${current.length})`, { state: null }],
    [`Removed (${removed.length})`, { state: "removed" }],
  ];
  const card = (lesson) => html`
    <${Lesson} key=${lesson.id} lesson=${lesson} isNew=${fresh.has(lesson.id)} briefing=${briefing}
      onAction=${(action) => setChanging({ lesson, action })} />`;
  const project = ns ?? data.home;
  return html`
    ${header}
    <div class="row filters">
      <${Tabs} label="Which lessons" choices=${tabs} />
      <span class="soft push">The numbers count sessions${!isOnTeamServer && ". “Told” goes back 60 days"}.</span>
    </div>
    ${!listed.length && html`<${Empty} title=${q ? "None of these has those words" : "There are none"} />`}
    ${grouped(listed, fresh).map(([name, some]) => html`<${Group} key=${name} name=${name} cards=${some.map(card)} />`)}
    ${changing && html`
      <${LessonDialog} ...${changing} project=${project === "global" ? null : project} home=${data.home}
        onClose=${() => setChanging(null)} />`}`;
}

function matches(lesson, query) {
  const text = [lesson.content, lesson.when, ...lesson.quotations.map((one) => one.content)].join(" ").toLowerCase();
  return query.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

// New ones come first, then the user's own by their place, and last the rules of others.
function grouped(lessons, fresh) {
  const groupOf = (one) => {
    if (fresh.has(one.id)) return "1 New since your last visit";
    if (one.by) return "4 Other rules, which are not told as your wish";
    return one.is_personal ? "3 In every project" : `2 In ${one.ns}`;
  };
  const groups = [...Map.groupBy(lessons, groupOf)].sort(([one], [other]) => one.localeCompare(other));
  return groups.map(([name, some]) => [name.slice(2), some]);
}

function Group({ name, cards }) {
  const [most, setMost] = useState(FIRST_LESSONS);
  return html`
    <section>
      <h2 class="label">${name}</h2>
      ${cards.slice(0, most)}
      ${cards.length > most && html`
        <${Button} class="more" onClick=${() => setMost(Infinity)}>Show all ${cards.length.toLocaleString()}<//>`}
    </section>`;
}

function Lesson({ lesson, isNew, briefing, onAction }) {
  const wording = html`<${Markdown} flat text=${lesson.content} />`;
  const mark = (icon, text) => html`<span class="fact mark"><${Icon} of=${icon} />${text}</span>`;
  const actions = actionsFor(lesson);
  return html`
    <article class="card lesson ${isNew ? "new" : ""}">
      <div class="said">
        <h3 class="excerpt">
          ${isNew && html`<span class="new-mark">New</span> `}
          ${lesson.is_elsewhere ? wording : html`<${Opener} id=${lesson.id}>${wording}<//>`}
        </h3>
        <p class="row soft">
          <span>
            <${Moment} lesson=${lesson} /> · ${placeOf(lesson)} · ${whoseOf(lesson)}
            ${lesson.is_elsewhere && ", kept on this machine"}
          </span>
          ${lesson.telling?.is_check && mark(ShieldCheck, "Enforced")}
          ${lesson.shared && mark(Users, "Shared")}
          ${lesson.forgotten_by_team && mark(Users, "Your team no longer has it")}
          ${lesson.in_conflict && mark(Users, "In conflict: see Sync")}
          ${lesson.promoted && mark(FileCode, `Promoted to ${lesson.promoted}`)}
        </p>
        <${Doubts} item=${{ stale: lesson.telling?.doubt }} />
        <${Quotations} lesson=${lesson} />
      </div>
      <${Tally} lesson=${lesson} />
      <footer class="row">
        <${Outlook} lesson=${lesson} briefing=${briefing} />
        <span class="row tight push">
          ${actions.map((action) => html`
            <${Button} key=${action.name} class="quiet" onClick=${() => onAction(action)}>${action.verb}<//>`)}
        </span>
      </footer>
    </article>`;
}

function Quotations({ lesson: { quotations, is_elsewhere } }) {
  const [isWhole, setWhole] = useState(false);
  const rest = quotations.length - FIRST_QUOTATIONS;
  const source = (one) => {
    const day = html`<${Time} at=${one.time} />`;
    if (!one.message_id) return html`${day} · The message is no longer stored`;
    if (is_elsewhere) return day;
    return html`<a href=${sessionLink(one, one.message_id)}>${day} · <span>See it in the session</span></a>`;
  };
  return html`
    ${quotations.slice(0, isWhole ? undefined : FIRST_QUOTATIONS).map((one) => html`
      <blockquote><q>${one.content}</q> <span class="place soft">${source(one)}</span></blockquote>`)}
    ${rest > 0 && html`
      <${Button} class="quiet" aria-expanded=${isWhole} onClick=${() => setWhole(!isWhole)}>
        ${isWhole ? "Show fewer" : counted(rest, "earlier quotation")}
      <//>`}`;
}

// A team's server has no log of what was told, and the log has only what was told as a wish.
function Tally({ lesson: { sessions, told, said_again, by } }) {
  const figure = (name, count, meaning, isBad) => html`
    <div title=${meaning} class=${isBad ? "bad" : ""}><dt>${name}</dt><dd>${count.toLocaleString()}</dd></div>`;
  const isLogged = told > 0 || (told === 0 && !by);
  if (!sessions && !isLogged) return null;
  return html`
    <dl class="tally">
      ${sessions > 0 && figure("Said", sessions, "Sessions in which it was said")}
      ${isLogged && figure("Told", told, "Sessions that were told it on this machine, in the last 60 days")}
      ${isLogged && figure("Said again", said_again, "Sessions in which you said it after it was told", said_again)}
    </dl>`;
}

// `telling` and `briefing` both come from the code that tells. Without a briefing, nothing is said of one.
function Outlook({ lesson: { id, telling, is_elsewhere }, briefing }) {
  const say = (text) => html`<span class="fact">${text}</span>`;
  if (!telling) return say("Not told");
  if (telling.left_to) return say(`Left to ${telling.left_to}, while that has it and the agent reads it`);
  if (briefing?.shown.includes(id)) {
    const text = telling.as_wish ? "In the next briefing" : "In the next briefing, as a note";
    return html`<a class="fact" href=${linkTo("briefing")}><${Icon} of=${Check} />${text}</a>`;
  }
  if (!telling.as_wish) return say("If it is told, then only as a note with its author");
  if (telling.has_moment) return say("Told when it applies");
  return say(briefing && !is_elsewhere ? "No room in the next briefing. A prompt with its words may bring it" : "");
}

function NoneYet() {
  return html`
    <${Empty} title="No lessons yet">
      <p>Tell your agent something lasting, such as “Always open pull requests as drafts”.<br />
        It is kept here with your words, and told to later sessions when it applies.</p>
      <p>To learn from the sessions that you have had already, run this in the project’s folder:</p>
      <code class="command">trinitas learn --agent claude</code>
      <p class="soft">Or codex, or gemini. It says first how many calls that will take.</p>
    <//>`;
}
