// Changing a lesson. The server works out what a change would do, and makes it only once that has been approved.

import { change, whileBusy } from "../data.js";
import { post } from "../server.js";
import { html, useLayoutEffect, useState } from "../vendor/preact.js";
import { Button, Problem } from "./basics.js";
import { Dialog } from "./dialog.js";
import { Difference } from "./difference.js";
import { momentOf, MOMENTS, placeOf, whoseOf } from "./lesson-words.js";
import { notify } from "./notices.js";

const yesOrNo = (value) => (value ? "Yes" : "No");
const FACTS = {
  Applies: (lesson) => `${MOMENTS[momentOf(lesson).kind].name} ${momentOf(lesson).value}`.trim(),
  Where: placeOf,
  Whose: whoseOf,
  Enforced: (lesson) => yesOrNo(lesson.enforced),
  Shared: (lesson) => yesOrNo(lesson.shared),
  Removed: (lesson) => yesOrNo(lesson.removed),
};

// The actions that a lesson is open to. `verb` is on their buttons, and `done` is the notice.
export function actionsFor(lesson) {
  const actions = {
    edit: { verb: "Edit", done: "Saved." },
    enforce: lesson.enforced
      ? { verb: "Stop enforcing", change: { enforced: false }, done: "No longer enforced." }
      : {
          verb: "Enforce",
          change: { enforced: true },
          about: "The agent is held up once at this moment, with the lesson as the reason. A second try passes.",
          done: "Enforced.",
        },
    share: lesson.shared
      ? {
          verb: "Stop sharing",
          change: { shared: false },
          about: "What is already in .trinitas/ stays there.",
          done: "No longer marked as shared.",
        }
      : {
          verb: "Share",
          change: { shared: true },
          about: "The next trinitas sync-export writes it to .trinitas/ for your team, without your quotations.",
          done: "Shared from the next sync-export on.",
        },
    promote: {
      verb: "Promote",
      about: "Whoever has this file can read the lesson, and forgetting it later cannot reach the file.",
      done: "Promoted.",
    },
    remove: {
      verb: "Remove",
      change: { removed: true },
      about: "It is no longer told, nor learnt again from the same words. You can restore it at any time.",
      done: "Removed.",
    },
    restore: { verb: "Restore", change: { removed: false }, done: "Restored." },
  };
  return Object.entries(actions).flatMap(([name, one]) => (lesson.can.includes(name) ? [{ name, ...one }] : []));
}

// `project` is where a personal lesson can be moved to, and `home` is the one whose folders the viewer can see.
export function LessonDialog({ lesson, action, project, home, onClose }) {
  const [form, setForm] = useState({ content: lesson.content, ...momentOf(lesson), ns: lesson.ns, part: lesson.part ?? "" });
  const hasFolders = form.ns === home && lesson.can.includes("narrow");
  const [shown, setShown] = useState(null); // the diff that is up for approval
  const [error, setError] = useState(null);
  const [isWorking, setWorking] = useState(false);
  const [isEdit, isPromotion] = [action.name === "edit", action.name === "promote"];
  const values = isPromotion ? { id: lesson.id } : { id: lesson.id, change: action.change ?? changeIn(form, lesson) };

  const work = async (steps) => {
    if (isWorking) return;
    setWorking(true);
    setError(null);
    await whileBusy(steps).catch(setError);
    setWorking(false);
  };
  const preview = async () => setShown(await post(isPromotion ? "promote" : "preview_lesson", values));
  const approve = async () => {
    try {
      notify(action.done, await change(isPromotion ? "promote" : "change_lesson", { ...values, seen: shown.seen }));
      onClose();
    } catch (refusal) {
      if (refusal.status !== 409) throw refusal;
      await preview();
      throw new Error(`${refusal.message} This is the new diff.`);
    }
  };
  useLayoutEffect(() => void (isEdit || work(preview)), []);

  const isWriting = isEdit && !shown;
  const isEmpty = shown && (isPromotion ? !shown.diff : shown.before.version === shown.after.version);
  const onSubmit = (event) => {
    event.preventDefault();
    work(isWriting ? preview : approve);
  };
  return html`
    <${Dialog} title=${`${action.verb} this lesson`} onClose=${onClose}>
      <form class="stack lesson-form" onSubmit=${onSubmit}>
        ${isWriting && html`
          <${Fields} form=${form} setForm=${setForm} lesson=${lesson} project=${project} hasFolders=${hasFolders} />`}
        ${shown && !isEmpty && html`<${isPromotion ? FileDiff : LessonDiff} ...${shown} />`}
        ${isEmpty && html`<p>${isPromotion ? `${shown.file} has this lesson already.` : "That changes nothing."}</p>`}
        ${shown && !isEmpty && action.about && html`<p class="soft">${action.about}</p>`}
        <${Problem} error=${error} />
        <div class="row">
          ${isEdit && shown && html`<${Button} onClick=${() => (setShown(null), setError(null))}>Back<//>`}
          <${Button} key="cancel" class="push" onClick=${onClose}>Cancel<//>
          ${(isWriting || (shown && !isEmpty)) && html`
            <button key="next" class="primary">${isWriting ? "Show the diff" : isEdit ? "Save" : action.verb}</button>`}
        </div>
      </form>
    <//>`;
}

// Only what the user has touched is sent, so that somebody else's change to the rest stays.
// To save a lesson that is not yet theirs is to make it so, for which its moment is enough.
function changeIn({ content, kind, value, ns, part }, lesson) {
  const folder = (ns !== "global" && part.trim()) || null;
  const isMoved = ns !== lesson.ns || folder !== (lesson.part ?? null);
  const when = MOMENTS[kind].label ? `${kind}:${value}` : kind;
  return {
    content: content === lesson.content ? null : content,
    when: when === lesson.when && !lesson.by ? null : when,
    ...(isMoved && { ns, part: folder }),
  };
}

function Fields({ form, setForm, lesson, project, hasFolders }) {
  const bound = (name) => ({
    value: form[name],
    onInput: ({ target }) => setForm((old) => ({ ...old, [name]: target.value })),
  });
  const { label, example } = MOMENTS[form.kind];
  const places = lesson.is_personal
    ? [[lesson.ns, "Every project"], project && [project, project]]
    : [[lesson.ns, lesson.ns], lesson.can.includes("generalise") && ["global", "Every project"]];
  return html`
    <label class="field">Wording<textarea required autofocus ...${bound("content")} /></label>
    <div class="side-by-side">
      <label class="field">Applies
        <select ...${bound("kind")}>
          ${Object.entries(MOMENTS).map(([kind, { name }]) => html`<option value=${kind}>${name}</option>`)}
        </select>
      </label>
      ${label && html`
        <label class="field">${label}<input required placeholder=${example} ...${bound("value")} /></label>`}
    </div>
    ${lesson.can.includes("move") && html`
      <div class="side-by-side">
        <label class="field">Where
          <select ...${bound("ns")}>
            ${places.filter(Boolean).map(([ns, name]) => html`<option value=${ns}>${name}</option>`)}
          </select>
        </label>
        ${(hasFolders || (lesson.part && form.ns === lesson.ns)) && html`
          <label class="field">Only in the folder<input placeholder="Any folder" ...${bound("part")} /></label>`}
      </div>`}`;
}

function LessonDiff({ before, after }) {
  const changed = Object.entries(FACTS).filter(([, say]) => say(before) !== say(after));
  return html`
    <blockquote><${Difference} before=${before.content} after=${after.content} /></blockquote>
    ${changed.length > 0 && html`
      <dl class="digest difference">
        ${changed.map(([name, say]) => html`
          <dt>${name}</dt><dd><del>${say(before)}</del> <ins>${say(after)}</ins></dd>`)}
      </dl>`}
    ${before.promoted && html`<p class="soft">Its line in ${before.promoted} stays as it is.</p>`}`;
}

// A unified diff. Its first line has the file's real path, which shows where a link leads.
function FileDiff({ diff }) {
  const [name, , ...lines] = diff.split("\n");
  const drawn = (line) => (line.startsWith("+") ? html`<ins>${line}</ins>` : html`<span>${line}</span>`);
  return html`
    <figure class="file-diff difference">
      <figcaption>${name.replace("--- ", "")}</figcaption>
      <pre>${lines.filter((line) => !line.startsWith("@@")).map(drawn)}</pre>
    </figure>`;
}
