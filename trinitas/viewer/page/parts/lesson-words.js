// A lesson's moment and place, in words.

import { html } from "../vendor/preact.js";

// Each kind of `when`: its name, and for those that take a value, what that is and an example.
export const MOMENTS = {
  always: { name: "Always" },
  file: { name: "For files", label: "File patterns", example: "migrations/*.sql" },
  command: { name: "When running", label: "Start of the command", example: "gh pr create" },
  topic: { name: "On the topic", label: "Words of the topic", example: "release, version bump" },
  finish: { name: "Before finishing" },
};

export function momentOf({ when }) {
  const [kind, ...rest] = when.split(":");
  return { kind, value: rest.join(":") };
}

export function Moment({ lesson }) {
  const { kind, value } = momentOf(lesson);
  return html`<span>${MOMENTS[kind].name} ${value && html`<code>${value}</code>`}</span>`;
}

export function placeOf({ is_personal, ns, part }) {
  if (is_personal) return "Every project";
  return part ? `${part}/ in ${ns}` : ns;
}

// `by` is empty for the reader's own wish.
export function whoseOf({ by }) {
  if (!by) return "Yours";
  return by === "agent" ? "Only noted by an agent" : `From ${by.replace(/^repository/, "the repository")}`;
}
