// Small pieces that several views use.

import { link } from "./address.js";
import { count, interval, signed } from "./format.js";
import { html } from "./html.js";

const TONES = {
  good: ["pass", "right", "fixed"],
  bad: ["fail", "error", "wrong", "broke"],
  neutral: ["measured", "reworded", "same", ""],
};

/** The class that colours a verdict, a result or a change. */
export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "unsure";

export const Badge = ({ word }) => word && html`<span class="badge ${toneOf(word)}">${word}</span>`;

export const GateLink = ({ gate }) => html`<a href=${link({ view: "gate", gate: gate.name })}>${gate.title}</a>`;

export const SamplesLink = ({ filters, children }) =>
  html`<a href=${link({ view: "samples", ...filters })}>${children}</a>`;

/** A number of samples, which leads to them. */
export const Count = ({ of, filters }) =>
  of ? html`<${SamplesLink} filters=${filters}>${count(of)}<//>` : html`<span class="faint">0</span>`;

export const Change = ({ change, filters }) =>
  change &&
  html`<${SamplesLink} filters=${filters}>${signed(change.value)}<//><small>${interval(change, signed)}</small>`;

export const Section = ({ id, title, children }) =>
  html`<section id=${id} aria-labelledby="${id}-title"><h2 id="${id}-title">${title}</h2>${children}</section>`;
