// The form that a browser gets instead of the viewer when it has no valid cookie.

import { signIn } from "./server.js";

const problem = document.querySelector(".problem");
if (new URLSearchParams(location.search).has("token")) {
  problem.textContent = "The token in this link was refused. It may have been cut short, or replaced by a new one.";
}

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await signIn(event.target.elements.token.value);
    history.replaceState(null, "", location.pathname + location.hash); // an old token there would be refused again
    location.reload();
  } catch (error) {
    problem.textContent = error.message;
  }
});
