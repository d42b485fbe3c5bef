// The form that a browser gets instead of the viewer when it has no valid cookie.

import { signIn } from "./server.js";

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await signIn(event.target.elements.token.value);
    history.replaceState(null, "", location.pathname + location.hash); // an old token there would be refused again
    location.reload();
  } catch (error) {
    document.querySelector(".problem").textContent = error.message;
  }
});
