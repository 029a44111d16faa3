// The list of samples, with its filters.

import { go, link } from "./address.js";
import { Cards } from "./card.js";
import { gateNamed, hasBaseline, report, samples } from "./data.js";
import { count, counted } from "./format.js";
import { html } from "./html.js";
import { stepKeys, useKeys } from "./keys.js";
import { filtersIn } from "./search.js";

export const PAGE_SIZE = 48;

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** `options` has each value with its text. What the address asks for is always among them. */
function Choice({ name, label, options, state, alsoClears }) {
  const chosen = state[name] ?? "";
  const all = !chosen || options.some(([value]) => value === chosen) ? options : [[chosen, chosen], ...options];
  const choose = (event) => go({ view: "samples", ...filtersIn(state), ...alsoClears, [name]: event.target.value });
  return html`<label>${label}
    <select id=${name} value=${chosen} onChange=${choose}>
      <option value="">all</option>
      ${all.map(([value, text]) => html`<option key=${value} value=${value}>${text}</option>`)}
    </select>
  </label>`;
}

function Filters({ state, counts }) {
  const gates = report.gates.map((gate) => [gate.name, gate.name]);
  function facet(name, label) {
    const values = [...counts[name].keys()].sort(byName);
    const options = values.map((value) => [value, `${value} (${count(counts[name].get(value))})`]);
    return html`<${Choice} name=${name} label=${label} options=${options} state=${state} />`;
  }
  // Back undoes a whole search, not its last letter.
  const type = (event) => go({ view: "samples", ...filtersIn(state), q: event.target.value }, { replace: !!state.q });
  return html`<div id="filters" role="search">
    <label class="grows">Search
      <input id="q" type="search" placeholder="id, prompt, reply or truth" value=${state.q ?? ""} onInput=${type} />
    </label>
    <${Choice} name="gate" label="Gate" options=${gates} state=${state} alsoClears=${{ only: "", subset: "", slice: "" }} />
    ${(state.subset || gateNamed(state.gate)?.subsets.length > 1) && facet("subset", "Subset")}
    ${(state.change || hasBaseline) && facet("change", "Change")}
    ${facet("result", "Result")}
    ${(state.slice || counts.slice.size > 0) && facet("slice", "Slice")}
  </div>`;
}

function Pages({ state, page, pages }) {
  const to = (number, text) =>
    number >= 1 && number <= pages && number !== page
      ? html`<a href=${link({ ...state, page: number })}>${text}</a>`
      : html`<span class="faint">${text}</span>`;
  return html`<nav id="pages" class="row" aria-label="Pages">
    ${to(1, "First")} ${to(page - 1, "Previous")}
    <span>Page ${count(page)} of ${count(pages)}</span>
    ${to(page + 1, "Next")} ${to(pages, "Last")}
  </nav>`;
}

function focusCard(step) {
  const cards = [...document.querySelectorAll("#cards a")];
  const next = cards[Math.max(cards.indexOf(document.activeElement) + step, 0)];
  next?.focus({ preventScroll: true });
  next?.closest("article").scrollIntoView({ block: "nearest" });
}

export function SamplesView({ state, found, counts }) {
  useKeys({ ...stepKeys(focusCard), "/": () => document.getElementById("q").focus() });
  const pages = Math.ceil(found.length / PAGE_SIZE);
  const page = Math.max(Math.min(Number.parseInt(state.page, 10) || 1, pages), 1);
  const only = gateNamed(state.gate)?.lists.find((list) => list.key === state.only);
  const isFiltered = Object.values(filtersIn(state)).some(Boolean);
  return html`
    <h1 class="unseen">Samples</h1>
    <${Filters} state=${state} counts=${counts} />
    <div class="row">
      <h2 id="count" aria-live="polite">${isFiltered && `${count(found.length)} of `}${counted(samples.length, "sample")}</h2>
      ${only && html`<span id="only">Only ${only.description}.</span>`}
      ${isFiltered && html`<a href=${link({ view: "samples" })}>Clear the filters</a>`}
    </div>
    ${report.left_out && html`<p id="left-out" class="faint">${report.left_out}</p>`}
    <${Cards} samples=${found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)} filters=${filtersIn(state)} />
    ${pages > 1 && html`<${Pages} state=${state} page=${page} pages=${pages} />`}`;
}
