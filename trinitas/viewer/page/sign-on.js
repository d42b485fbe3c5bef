// Single sign-on to a team's server: the trip to the identity provider, and the return from it.

import { drafts } from "./pane/drafts.js";
import { keepLogin, signOnStep } from "./server.js";

// Leaves for the provider. What the tab needs on its return waits in `sessionStorage`.
export async function startSignOn() {
  const { address, page, ...attempt } = await signOnStep("start", { is_fresh: "signedOut" in localStorage });
  if (new URL(page).origin !== location.origin) throw new Error(`Single sign-on works only at ${page}`);
  sessionStorage.setItem("attempt", JSON.stringify({ ...attempt, hash: location.hash, drafts: [...drafts] }));
  drafts.clear(); // or the browser would ask before it leaves
  location.assign(address);
}

// Finishes the login, if the page's address had the provider's answer. Throws if that did not work.
export async function finishSignOn(query) {
  const answer = Object.fromEntries(new URLSearchParams(query));
  const attempt = JSON.parse(sessionStorage.getItem("attempt"));
  sessionStorage.removeItem("attempt");
  for (const [id, draft] of attempt?.drafts ?? []) drafts.set(id, draft);
  if (!(answer.code || answer.error)) return;
  if (!attempt || answer.state !== attempt.state) throw new Error("That login was not started in this tab. Try again.");
  history.replaceState(null, "", location.pathname + attempt.hash);
  const { client, verifier } = attempt;
  await keepLogin({ client, ...(await signOnStep("finish", { client, verifier, answer })) });
}

// Back from the provider's page, the browser may show this one as it was left, without its drafts.
addEventListener("pageshow", (event) => event.persisted && "attempt" in sessionStorage && location.reload());
