// All that decides what is shown stands in the address, as in report.html#view=samples&change=broke.

import { useLayoutEffect, useState } from "../vendor/hooks.js";

const scrollPositions = new Map();

function rememberPosition() {
  scrollPositions.set(history.state, scrollY);
}

const current = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address of a view. Keys without a value are left out. */
export const link = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

/** Shows another view. With `replace`, Back skips the present one. */
export function go(state, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", link(state));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** The state in the address. A new view starts at its top, and one that Back returns to is where it was left. */
export function useAddress() {
  const [state, setState] = useState(current);
  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    addEventListener("hashchange", () => setState(current()));
    addEventListener("scroll", rememberPosition);
  }, []);
  useLayoutEffect(() => {
    if (history.state === null) history.replaceState(Math.random(), "");
  });
  // Sorting a table or enlarging a picture leaves the reader where they are.
  const place = link({ ...state, sort: "", zoom: "", hide: "" });
  useLayoutEffect(() => scrollTo(0, scrollPositions.get(history.state) ?? 0), [place]);
  useLayoutEffect(rememberPosition);
  return state;
}
