// Shows the view that the address names.

import { useLayoutEffect, useMemo, useRef } from "../vendor/hooks.js";
import { render } from "../vendor/preact.js";
import { link, useAddress } from "./address.js";
import { report } from "./data.js";
import { RunView } from "./facts.js";
import { GateView } from "./gate.js";
import { html } from "./html.js";
import { Overview } from "./overview.js";
import { SampleView } from "./sample.js";
import { SamplesView } from "./samples.js";
import { filtersIn, prepareSearch, search } from "./search.js";

const VIEWS = new Map(Object.entries({ gate: GateView, samples: SamplesView, sample: SampleView, run: RunView }));

const TABS = { Overview: "", Samples: "samples", Run: "run" };

const Header = ({ view }) => html`<header class="row">
  <b>spatialtests</b>
  <nav class="row" aria-label="Views">
    ${Object.entries(TABS).map(
      ([label, name]) =>
        html`<a href=${link({ view: name })} aria-current=${name === view ? "page" : undefined}>${label}</a>`,
    )}
  </nav>
  ${view && html`<span class="badge ${report.tone} last">${report.headline}</span>`}
</header>`;

function Page() {
  const state = useAddress();
  const view = VIEWS.has(state.view) ? state.view : "";
  const main = useRef();
  const filters = view.startsWith("sample") ? link(filtersIn(state)) : null;
  const { found, counts } = useMemo(() => (filters ? search(state) : {}), [filters]);
  const subject = { gate: state.gate, sample: `${state.of} ${state.id}`, samples: "samples", run: "run" }[view];
  useLayoutEffect(() => {
    document.title = [`spatialtests: ${report.headline}`, subject].filter(Boolean).join(" · ");
    if (!document.querySelector("dialog[open]")) main.current.focus({ preventScroll: true });
  }, [subject, state.page]);
  return html`<${Header} view=${view} />
    <main ref=${main} tabindex="-1"><${VIEWS.get(view) ?? Overview} state=${state} found=${found} counts=${counts} /></main>`;
}

document.getElementById("plain").remove();
render(html`<${Page} />`, document.getElementById("page"));
requestAnimationFrame(() => setTimeout(prepareSearch));
