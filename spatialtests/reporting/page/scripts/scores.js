// The table of scores, with the reasons for a verdict.

import { count, figure, interval, percent } from "./format.js";
import { html } from "./html.js";
import { Badge, SamplesLink, toneOf } from "./parts.js";
import { Legend, SCORE_AXIS, ScorePlot, Ticks } from "./plots.js";
import { Table } from "./table.js";

const Score = ({ row }) => html`<${SamplesLink} filters=${row.filters}><b>${row.text}</b><//>
  <small>${row.score && interval(row.score)}</small>`;

const Size = ({ row }) => html`<${SamplesLink} filters=${{ ...row.filters, result: "" }}>${count(row.n)}<//>
  ${row.partial && html`<small class="partial">${row.partial}</small>`}`;

const Unparsed = ({ row }) =>
  row.unparsed
    ? html`<${SamplesLink} filters=${{ ...row.filters, result: "unparsed" }}>${percent(row.unparsed)}<//>`
    : html`<span class="faint">0%</span>`;

export const SCORE_COLUMN = {
  label: "Plot",
  kind: "chart",
  head: html`<${Ticks} axis=${SCORE_AXIS} label="Plot" />`,
  cell: (row) => row.score && html`<${ScorePlot} of=${row} />`,
};

export const Reasons = ({ gate }) => html`<ul class="reasons">
  ${gate.reasons.map(
    ({ text, verdict, filters, label }) => html`<li class=${toneOf(verdict)}>
      ${text} ${label && html`<${SamplesLink} filters=${filters}>${label}<//>`}
    </li>`,
  )}
</ul>`;

/** Each row is a figure as gates.py gives it. `name` has the first column's label and cell. */
export function Scores({ label, rows, name, below }) {
  const any = (key) => rows.some((row) => row[key] !== null);
  const columns = [
    { ...name, kind: "name" },
    { label: "Verdict", kind: "verdict", cell: (row) => row.verdict && html`<${Badge} word=${row.verdict} />` },
    { label: "Score", cell: (row) => row.text && html`<${Score} row=${row} />` },
    any("before") && {
      label: "Baseline",
      cell: (row) => row.before && html`<${SamplesLink} filters=${row.filters}>${figure(row.before.value)}<//>`,
    },
    SCORE_COLUMN,
    {
      label: "Needs",
      kind: "needs",
      cell: (row) => row.needs.length > 0 && row.needs.map((demand) => html`<span>${demand}</span> `),
    },
    { label: "Unparsed", cell: (row) => row.unparsed !== null && html`<${Unparsed} row=${row} />` },
    { label: "Samples", cell: (row) => row.n !== null && html`<${Size} row=${row} />` },
  ];
  const marks = {
    now: "this model, with its 95% interval",
    before: any("before") && "baseline",
    threshold: "threshold",
    chance: any("chance") && "chance",
    human: any("human") && "published human score",
  };
  return html`<${Table} label=${label} columns=${columns} rows=${rows} below=${below} />
    ${any("score") && html`<${Legend} marks=${marks} />`}`;
}
