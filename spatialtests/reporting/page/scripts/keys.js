// Keys that act on a whole view.

import { useLayoutEffect } from "../vendor/hooks.js";

/** Runs the action that has a key's name, unless the key is meant for a field, the browser or an open dialog. */
export function useKeys(actions) {
  useLayoutEffect(() => {
    function onKey(event) {
      const isTaken = event.altKey || event.ctrlKey || event.metaKey || event.target.closest("input, select, dialog");
      // WCAG 2.1.4: a letter may be a shortcut only while the part that it acts on has the focus.
      const isOutside = event.key.length === 1 && !event.target.closest("main");
      if (isTaken || isOutside || !actions[event.key]) return;
      event.preventDefault();
      actions[event.key]();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
}

export const stepKeys = (step) => ({
  ArrowRight: () => step(1),
  j: () => step(1),
  ArrowLeft: () => step(-1),
  k: () => step(-1),
});
