// The plots in a table's cells: a score against its thresholds, and a change against its margin.

import { figure, interval, signed } from "./format.js";
import { html } from "./html.js";
import { toneOf } from "./parts.js";

const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5];

const MOST_STEPS = 5;

/** `at` gives a value's place, as a percentage of the plot's width. */
function axisOf(low, high, ticks) {
  const share = (value) => Math.min(Math.max((value - low) / (high - low), 0), 1);
  return { low, high, ticks, at: (value) => `${(100 * share(value)).toFixed(2)}%` };
}

export const SCORE_AXIS = axisOf(0, 1, [0, 0.5, 1]);

/** An axis with round ends that takes in 0, and every change and margin of the figures. */
export function changeAxis(figures) {
  const values = figures.flatMap(({ change, margin, scale }) =>
    [change?.value, change?.low, change?.high, margin && -margin].map((value) => (value ?? 0) / scale),
  );
  const low = values.reduce((a, b) => Math.min(a, b), -0.01);
  const high = values.reduce((a, b) => Math.max(a, b), 0.01);
  const step = STEPS.find((size) => (high - low) / size <= MOST_STEPS) ?? 1;
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, number) => (first + number) * step);
  return axisOf(first * step, last * step, ticks);
}

export const Ticks = ({ axis, label }) => html`<span class="unseen">${label}</span>
  <div class="ticks" aria-hidden="true">
    ${axis.ticks.map((tick) => html`<span style=${{ left: axis.at(tick) }}>${axis.low < 0 && tick ? signed(tick, 2) : tick}</span>`)}
  </div>`;

const Rule = ({ kind, x }) => html`<line class=${kind} x1=${x} x2=${x} y1="0" y2="100%" />`;

/** A bound, with the side that misses it shaded. */
const Bound = ({ x, upwards }) => html`
  <rect class="barred" x=${upwards ? x : 0} width=${upwards ? `${100 - Number.parseFloat(x)}%` : x} height="100%" />
  <${Rule} kind="threshold" x=${x} />`;

const Estimate = ({ kind, estimate: { value, low, high }, at, y, isPool }) => html`<g class=${kind}>
  ${low !== null && html`<line x1=${at(low)} x2=${at(high)} y1=${y} y2=${y} />`}
  <svg x=${at(value)} y=${y}>${isPool ? html`<path d="M-8 0L0 -7L8 0L0 7Z" />` : html`<circle r="4" />`}</svg>
</g>`;

export function ScorePlot({ of: { score, before, barred, chance, human, scale } }) {
  const at = (value) => SCORE_AXIS.at(value / scale);
  return html`<svg class="plot" role="img" aria-label=${`${figure(score.value)} ${interval(score)}`}>
    <rect class="track" width="100%" height="100%" />
    ${barred.map(([bound, upwards]) => html`<${Bound} x=${SCORE_AXIS.at(bound)} upwards=${upwards} />`)}
    ${chance !== null && html`<${Rule} kind="chance" x=${at(chance)} />`}
    ${human !== null && html`<${Rule} kind="human" x=${at(human)} />`}
    ${before && html`<${Estimate} kind="before" estimate=${before} at=${at} y="19" />`}
    <${Estimate} kind="now" estimate=${score} at=${at} y=${before ? 8 : 13} />
  </svg>`;
}

export function ChangePlot({ of: { change, margin, scale, verdict }, axis, isPool }) {
  const at = (value) => axis.at(value / scale);
  return html`<svg class="plot" role="img" aria-label=${`${signed(change.value)} ${interval(change, signed)}`}>
    <rect class="track" width="100%" height="100%" />
    ${margin !== null && html`<${Bound} x=${at(-margin)} />`}
    <${Rule} kind="zero" x=${at(0)} />
    <${Estimate} kind="change ${toneOf(verdict)}" estimate=${change} at=${at} y="13" isPool=${isPool} />
  </svg>`;
}

/** `marks` has the text for each kind of mark. */
export function Legend({ marks }) {
  const example = { value: "50%", low: "0%", high: "100%" };
  const markOf = (kind) =>
    ["now", "before", "gate", "pool"].includes(kind)
      ? html`<${Estimate} kind=${kind} estimate=${example} at=${String} y="9" isPool=${kind === "pool"} />`
      : html`<${Rule} kind=${kind} x="70%" />`;
  const shown = Object.entries(marks).filter(([, text]) => text);
  return html`<p class="legend">
    ${shown.map(([kind, text]) => html`<span><svg class="plot" aria-hidden="true">${markOf(kind)}</svg>${text}</span>`)}
  </p>`;
}
