// A modal dialog. The browser keeps the focus inside it, and gives it back afterwards.

import { html, useLayoutEffect, useRef } from "../vendor/preact.js";
import { Progress } from "./progress.js";

// Without `onClose` it cannot be dismissed. It shows progress itself, since a screen reader hears nothing behind it.
export function Dialog({ title, onClose, children }) {
  const element = useRef(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog.showModal();
    return () => dialog.close();
  }, []);
  const onCancel = (event) => {
    event.preventDefault();
    onClose?.();
  };
  return html`
    <dialog ref=${element} class="sheet" aria-label=${title} closedby=${onClose ? "closerequest" : "none"}
      onCancel=${onCancel}>
      <div class="stack"><h2>${title}</h2>${children}</div>
      <${Progress} />
    </dialog>`;
}
