// Asks the user to sign in, over the page, so that a draft behind it is not lost.

import { connection, dropUnused, refresh, whileBusy } from "../data.js";
import { isOnTeamServer, offersSignOn, savedLogin, signIn } from "../server.js";
import { startSignOn } from "../sign-on.js";
import { html, useLayoutEffect, useState } from "../vendor/preact.js";
import { Dialog } from "./dialog.js";

const refusal = () => (connection.refusal === "Unauthorized" ? "" : connection.refusal);

export function SignIn() {
  const [hasSignOn, setHasSignOn] = useState(null);
  useLayoutEffect(() => {
    whileBusy(() => offersSignOn().then(setHasSignOn, () => setHasSignOn(Boolean(savedLogin()))));
  }, []);
  if (hasSignOn === null) return null;
  const advice = isOnTeamServer
    ? "Paste your token for this server."
    : html`The token has changed. Paste the new one, which <code>trinitas token</code> prints.`;
  return html`
    <${Dialog} title=${savedLogin() ? "Your login has ended" : "Sign in"}>
      ${hasSignOn ? html`<${SignOn} />` : html`<${TokenForm} advice=${advice} />`}
    <//>`;
}

function SignOn() {
  const [problem, setProblem] = useState(refusal);
  const [usesToken, setUsesToken] = useState(false);
  if (usesToken) return html`<${TokenForm} advice="Paste your token for this server." />`;
  return html`
    <p>${savedLogin() ? "Sign in again to go on. Your unsaved edits are kept." : "See what your team's agents remember."}</p>
    <p class="problem" role="alert">${problem}</p>
    <button class="primary" onClick=${() => whileBusy(startSignOn).catch((error) => setProblem(error.message))}>
      Sign in with your team's account
    </button>
    <button onClick=${() => setUsesToken(true)}>Use a token</button>`;
}

function TokenForm({ advice }) {
  const [problem, setProblem] = useState(refusal);
  const onSubmit = async (event) => {
    event.preventDefault();
    const { token, stay } = event.target.elements;
    try {
      await whileBusy(() => signIn(token.value, stay?.checked));
      Object.assign(connection, { needsToken: false, refusal: "" });
      dropUnused(); // the new token may allow less
      refresh();
    } catch (error) {
      setProblem(error.message);
    }
  };
  useLayoutEffect(() => document.querySelector("[name=token]").focus(), []);
  return html`
    <form class="stack" onSubmit=${onSubmit}>
      <p>${advice}</p>
      <label class="field">Token <input name="token" type="password" autocomplete="off" required /></label>
      ${isOnTeamServer && html`
        <label class="row"><input name="stay" type="checkbox" /> Stay signed in on this browser</label>`}
      <p class="problem" role="alert">${problem}</p>
      <button class="primary">Sign in</button>
    </form>`;
}
