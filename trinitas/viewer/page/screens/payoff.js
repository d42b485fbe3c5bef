// Whether lessons pay: the figures of `trinitas report`, as a picture.

import { linkTo } from "../address.js";
import { useData } from "../data.js";
import { dayNumber, dayOf, shortDate } from "../dates.js";
import { counted, Empty, Header, Problem } from "../parts/basics.js";
import { Bars, barsOver, nameOfBar } from "../parts/chart.js";
import { Markdown } from "../parts/markdown.js";
import { ChooseProject, projectOf } from "../parts/one-project.js";
import { html } from "../vendor/preact.js";

const ENOUGH_SESSIONS = 10;
const MOST_LISTED = 12;
const BARS = [7, 31]; // the fewest and the most. Days before the log would read as days with no repeat
const MEASURES = { said_again: "Said again", tellings: "Lessons told", telling_tokens: "Tokens" };

const number = (count) => count.toLocaleString();

export function Payoff({ place, overview }) {
  const ns = projectOf(place, overview);
  const { data, error } = useData("payoff", ns ? { ns } : null);
  const about = "How often lessons were told, how often you had to say them all the same, and what that cost.";
  const header = html`<${Header} title="Does it pay?" about=${about} /><${Problem} error=${error} />`;
  if (!ns) return html`${header}<${ChooseProject} overview=${overview} />`;
  if (!data) return header;
  const { report } = data;
  if (!report) {
    return html`
      ${header}
      <${Empty} title="These figures are on your own machine">
        <p>The log of what was told stays where the hooks ran. To see yours, run this there:</p>
        <code class="command">trinitas viewer --open --url ${new URL("../mcp", location.href).href}</code>
        <${Learning} ...${data.learning} />
      <//>`;
  }
  return html`
    ${header}
    ${data.background_stopped && html`
      <p class="callout warning">Learning in the background kept failing, and has stopped.
        ${" "}<code>trinitas learn --agent claude</code> shows why.</p>`}
    <${Totals} report=${report} />
    <${Caveats} report=${report} />
    ${report.tellings > 0 && html`<${OverTime} sessions=${report.by_session} /><${ByLesson} told=${report.told} />`}
    <h2 class="label">Learning</h2>
    <p>
      <a class="text-link" href=${linkTo("lessons", { ns })}>${counted(report.lessons, "lesson")}</a>,
      ${" "}${number(report.learnt)} learnt from your words.
    </p>
    <${Learning} ...${report} />`;
}

const Learning = ({ learning_calls: calls, learning_tokens: tokens }) =>
  html`<p>Learning has taken ${counted(calls, "call")} and about ${counted(tokens, "token")}, over all time.</p>`;

function Totals({ report: { since, sessions, tellings, said_again, telling_tokens } }) {
  if (!tellings) {
    return html`
      <${Empty} title="Nothing to judge by yet">
        <p>This machine’s hooks have told no lesson here in the last 60 days.</p>
      <//>`;
  }
  const total = (name, count, note) => html`
    <div class="card">
      <dt>${name}</dt><dd><strong>${number(count)}</strong><span class="soft">${note}</span></dd>
    </div>`;
  const mean = Math.round(telling_tokens / sessions);
  return html`
    <dl class="totals">
      ${total("Lessons told", tellings, `over ${counted(sessions, "session")} since ${shortDate(since)}`)}
      ${total("Said again all the same", said_again, "after that session had been told")}
      ${total("Tokens to tell them", telling_tokens, `about ${number(mean)} a session`)}
    </dl>`;
}

function Caveats({ report: { by_session, tellings, unread_messages: unread } }) {
  const sessions = by_session.filter((one) => one.tellings).length;
  return html`
    ${tellings > 0 && sessions < ENOUGH_SESSIONS && html`
      <p class="callout">Only ${counted(sessions, "session was", "sessions were")} told a lesson. That is too few to
        show a trend.</p>`}
    ${unread > 0 && html`
      <p class="callout">A repeat counts once it is read, and ${counted(unread, "message is", "messages are")} still
        unread. <code>trinitas learn --agent claude</code> reads them.</p>`}`;
}

function OverTime({ sessions }) {
  const days = sessions.map((one) => dayNumber(dayOf(one.time)));
  const barsOf = (measure) => barsOver(sessions.map((one, place) => [days[place], one[measure]]), ...BARS);
  const series = Object.keys(MEASURES).map(barsOf);
  const rows = series[0].map((_, place) => series.map((bars) => bars[place]));
  return html`
    <h2 class="label">Over time</h2>
    <div class="strips">
      ${Object.entries(MEASURES).map(([measure, name], place) => html`
        <${Bars} class=${measure} bars=${series[place]} caption=${html`<strong>${name}</strong>`} showsHighest />`)}
    </div>
    <details class="figures">
      <summary>The same as a table</summary>
      <table>
        <thead><tr><th>When</th>${Object.values(MEASURES).map((name) => html`<th>${name}</th>`)}</tr></thead>
        <tbody>
          ${rows.filter((row) => row.some((bar) => bar.count)).map((row) => html`
            <tr>
              <th scope="row">${nameOfBar(row[0])}</th>${row.map((bar) => html`<td>${number(bar.count)}</td>`)}
            </tr>`)}
        </tbody>
      </table>
    </details>
    <p class="soft">This shows what happened, and not what would have happened without the lessons.</p>`;
}

function ByLesson({ told }) {
  const listed = told.toSorted((one, other) => other.said_again - one.said_again);
  const width = (count) => ({ width: `${(100 * count) / told[0].sessions}%` });
  const row = (one) => html`
    <a key=${one.id} class="paying" href=${linkTo("lessons", { q: one.content.slice(0, 60) })} data-item>
      <span class="one-line"><${Markdown} flat text=${one.content} /></span>
      <span class="meter" aria-hidden="true">
        <span style=${width(one.sessions)}></span><span class="again" style=${width(one.said_again)}></span>
      </span>
      <span class="soft">told ${number(one.sessions)}, said again ${number(one.said_again)}</span>
    </a>`;
  return html`
    <h2 class="label">The most repeated, and then the most told</h2>
    <div class="rows">${listed.slice(0, MOST_LISTED).map(row)}</div>`;
}
