// Keeping a part of the page in step with the choices.

import { choices } from "./choices.js";
import { $, fail } from "./page.js";
import { post } from "./server.js";

// Returns the function to call on each change. One request is under way at a time, and the changes made
// meanwhile go as one, so an old answer never covers a new one. An answer for a form that is gone is dropped.
// So is one that has been overtaken, unless `meanwhile` asks for those, as a slider does.
export function following(formId, path, show, { refuse = fail, meanwhile = false } = {}) {
  let asking = false;
  let changed = false;

  async function ask() {
    const form = $(formId);
    if (!form) return;
    try {
      const answer = await post(path, choices);
      if (form.isConnected && (meanwhile || !changed)) show(answer);
    } catch (error) {
      if (form.isConnected && !changed) refuse(error);
    }
  }

  return async () => {
    changed = true;
    if (asking) return;
    asking = true;
    while (changed) {
      changed = false;
      await ask();
    }
    asking = false;
  };
}
