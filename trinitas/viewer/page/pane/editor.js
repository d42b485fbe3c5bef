// The form for editing or replacing a memory. It never saves over a change that the user has not seen.

import { go, here, link } from "../address.js";
import { change } from "../data.js";
import { redraw } from "../drawing.js";
import { Button } from "../parts/basics.js";
import { OneSide } from "../parts/difference.js";
import { notify } from "../parts/notices.js";
import { X } from "../vendor/lucide.js";
import { html, useLayoutEffect, useRef, useState } from "../vendor/preact.js";
import { dropDraft, isChanged } from "./drafts.js";

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// The fields whose change by someone else matters, as the server compares them.
function comparable({ title = null, content, tags = [], superseded_by = null }) {
  return { title, content, tags, superseded_by };
}

// `item` is the memory as it is stored now, or nothing if it was forgotten in the meantime.
export function Editor({ id, item, draft }) {
  const form = useRef(null);
  const [problem, setProblem] = useState("");
  const [isSaving, setSaving] = useState(false);
  const [refusals, setRefusals] = useState(0);
  const stored = item && comparable(item);
  if (stored && !isChanged(draft)) draft.base = stored; // until something is typed, it follows the store
  const mine = { ...draft.base, ...draft.changes };
  const isReplacing = draft.mode === "replace";

  useLayoutEffect(() => {
    form.current.elements.content.focus();
    return () => isChanged(draft) || dropDraft(id);
  }, [draft]);

  const set = (name, value) => {
    if (isSame(value, draft.base[name])) delete draft.changes[name];
    else draft.changes[name] = value;
    redraw();
  };
  const addTag = () => {
    const tag = draft.newTag.trim();
    draft.newTag = "";
    set("tags", [...new Set([...(draft.changes.tags ?? draft.base.tags), tag])].filter(Boolean));
  };
  const save = async (expected) => {
    addTag();
    if (isSaving || !form.current.reportValidity()) return;
    setSaving(true);
    setProblem("");
    try {
      await (isReplacing ? replace(id, draft, expected) : update(id, draft, expected));
    } catch (error) {
      if (error.status === 409) setRefusals(refusals + 1);
      else setProblem(error.message);
    }
    setSaving(false);
  };
  const onSubmit = (event) => {
    event.preventDefault();
    save(draft.base);
  };

  return html`
    <form ref=${form} class="stack editor" onSubmit=${onSubmit}>
      ${isReplacing && html`
        <p class="soft">Write what holds now. It is stored as a new memory, which takes the place of this one.</p>`}
      <label class="field">Title
        <input name="title" value=${mine.title ?? ""} onInput=${({ target }) => set("title", target.value || null)} />
      </label>
      <label class="field">Content
        <textarea name="content" required value=${mine.content}
          onInput=${({ target }) => set("content", target.value)} />
      </label>
      ${!isReplacing && html`
        <${Tags} tags=${mine.tags} draft=${draft} onAdd=${addTag} onChange=${(tags) => set("tags", tags)} />`}
      <p class="problem" role="alert">${problem}</p>
      <div class="row">
        <button class="primary">${isReplacing ? "Replace" : "Save"}</button>
        <${Button} onClick=${() => dropDraft(id)}>${isChanged(draft) ? "Discard" : "Cancel"}<//>
      </div>
      ${stored && !isSaving && !isSame(stored, draft.base) && html`
        <${Conflict} theirs=${stored} mine=${{ ...stored, ...changesOver(stored, draft) }} refusals=${refusals}
          onKeepMine=${() => save(stored)} onKeepTheirs=${() => dropDraft(id)} />`}
    </form>`;
}

// Only the fields that the user changed. Tags that someone else added or removed meanwhile stay so.
function changesOver(expected, draft) {
  const fields = { ...draft.changes };
  if (fields.tags) {
    const kept = expected.tags.filter((tag) => fields.tags.includes(tag) || !draft.base.tags.includes(tag));
    fields.tags = [...kept, ...fields.tags.filter((tag) => !draft.base.tags.includes(tag))];
  }
  return fields;
}

function report(done, answer) {
  const cut = answer.cut && "What was inside <private> tags was cut out.";
  const masked = answer.masked && "What looked like a secret was masked.";
  notify([done, cut, masked].filter(Boolean).join(" "), { ...answer, stays: Boolean(answer.undo || cut || masked) });
}

async function update(id, draft, expected) {
  const answer = isChanged(draft) ? await change("update", { id, fields: changesOver(expected, draft), expected }) : {};
  dropDraft(id);
  report("Saved.", answer);
}

async function replace(id, draft, expected) {
  const { content, title } = draft.changes;
  if (content === undefined) throw new Error("The text is the same as before. Change it first.");
  const saved = await change("replace", { id, content, title, untitled: title === null, expected });
  dropDraft(id);
  go(link({ id: saved.id }), { replace: true });
  const onUndone = () => here().id === saved.id && go(link({ id }), { replace: true });
  report("Replaced.", { ...saved, onUndone });
}

// Tags are added one at a time, so one may hold any character, a comma too.
function Tags({ tags, draft, onAdd, onChange }) {
  const onInput = ({ target }) => {
    draft.newTag = target.value;
    redraw();
  };
  const onKeyDown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !draft.newTag) return;
    event.preventDefault();
    onAdd();
  };
  return html`
    <div class="field">
      <label for="new-tag">Tags</label>
      <div class="row">
        ${tags.map((tag) => html`
          <span key=${tag} class="chip">${tag}
            <${Button} icon=${X} aria-label="Remove the tag ${tag}"
              onClick=${() => onChange(tags.filter((one) => one !== tag))} />
          </span>`)}
        <input id="new-tag" class="small" placeholder="Add a tag, then Enter" value=${draft.newTag} onInput=${onInput}
          onKeyDown=${onKeyDown} />
      </div>
    </div>`;
}

function Conflict({ theirs, mine, refusals, onKeepMine, onKeepTheirs }) {
  const box = useRef(null);
  useLayoutEffect(() => {
    if (refusals) box.current.focus();
  }, [refusals]);
  const asText = ({ title, content, tags }) =>
    [title, content, tags.map((tag) => `#${tag}`).join(" ")].filter(Boolean).join("\n\n");
  const texts = { before: asText(theirs), after: asText(mine) };
  return html`
    <div ref=${box} class="callout warning stack conflict" role="alert" tabindex="-1">
      <strong>Someone else changed this memory while you were editing it. Your edit is not saved yet.</strong>
      ${theirs.superseded_by && html`
        <p>
          It has been replaced by <a class="text-link" href=${link({ id: theirs.superseded_by })}>another memory</a>.
        </p>`}
      <div class="pair">
        <div><h3 class="label">Theirs</h3><${OneSide} side="before" ...${texts} /></div>
        <div><h3 class="label">With your edit</h3><${OneSide} side="after" ...${texts} /></div>
      </div>
      <div class="row">
        <${Button} onClick=${onKeepMine}>Keep mine<//>
        <${Button} onClick=${onKeepTheirs}>Keep theirs<//>
      </div>
    </div>`;
}
