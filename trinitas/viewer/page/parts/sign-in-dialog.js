// Asks for a token over the page, so that a draft behind it is not lost.

import { connection, dropUnused, refresh } from "../data.js";
import { isOnTeamServer, signIn } from "../server.js";
import { html, useState } from "../vendor/preact.js";
import { Dialog } from "./dialog.js";

export function SignIn() {
  const [problem, setProblem] = useState("");
  const onSubmit = async (event) => {
    event.preventDefault();
    const { token, stay } = event.target.elements;
    try {
      await signIn(token.value, stay?.checked);
      connection.needsToken = false;
      dropUnused(); // the new token may allow less
      refresh();
    } catch (error) {
      setProblem(error.message);
    }
  };
  const advice = isOnTeamServer
    ? html`Paste your token for this server. If you log in with single sign-on, run this in your project instead:
        <code class="command">trinitas viewer --open --url ${new URL("../mcp", location.href).href}</code>`
    : html`The token has changed. Paste the new one, which <code>trinitas token</code> prints.`;
  return html`
    <${Dialog} title="Sign in">
      <form class="stack" onSubmit=${onSubmit}>
        <p>${advice}</p>
        <label class="field">Token <input name="token" type="password" autocomplete="off" required /></label>
        ${isOnTeamServer && html`
          <label class="row"><input name="stay" type="checkbox" /> Stay signed in on this browser</label>`}
        <p class="problem" role="alert">${problem}</p>
        <button class="primary">Sign in</button>
      </form>
    <//>`;
}
