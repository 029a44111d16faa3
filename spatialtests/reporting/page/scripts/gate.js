// One gate: why it got its verdict, all its figures and slices, and how it was asked.

import { FirstCards } from "./card.js";
import { gateNamed, report } from "./data.js";
import { Facts } from "./facts.js";
import { Forest } from "./forest.js";
import { count, figure } from "./format.js";
import { html } from "./html.js";
import { Remarks } from "./overview.js";
import { Badge, SamplesLink, Section } from "./parts.js";
import { Reasons, Scores } from "./scores.js";
import { Slices } from "./slices.js";
import { Table } from "./table.js";

function Counts({ gate }) {
  const counts = [
    [gate.changes.changed, "changed but scored alike", { change: "changed" }],
    [gate.changes.reworded, "only reworded", { change: "reworded" }],
    ...gate.lists.filter((list) => list.label).map((list) => [list.samples.length, list.label, { only: list.key }]),
  ].filter(([size]) => size);
  return html`<ul id="counts" class="row">
    ${counts.map(
      ([size, text, filters]) =>
        html`<li><${SamplesLink} filters=${{ gate: gate.name, ...filters }}>${count(size)} ${text}<//></li>`,
    )}
  </ul>`;
}

function Changes({ gate }) {
  const { detectable } = gate.figures[0];
  const isOwn = (part) => gate.subsets.some(({ name }) => name === part.name);
  const isWithin = (other) =>
    other === gate || (other.subsets.length < gate.subsets.length && other.subsets.every(isOwn));
  return html`<${Section} id="forest" title="Change from the baseline">
    <${Forest} gates=${report.gates.filter(isWithin)} />
    <${Counts} gate=${gate} />
    ${detectable && html`<p class="faint">An alarm on these samples catches a true drop of ${figure(detectable)} in four runs of five.</p>`}
  <//>`;
}

const EXCLUDED = [
  { label: "Sample", kind: "name", cell: ([id]) => id },
  { label: "Reason", kind: "text", cell: ([, reason]) => reason },
];

export function GateView({ state }) {
  const gate = gateNamed(state.gate);
  if (!gate) return html`<h1>No such gate</h1><p>This run has no gate named <b>${state.gate}</b>.</p>`;
  const subsets = new Set(gate.subsets.map((part) => part.name));
  const facts = report.facts.filter((table) => table.subsets.some((name) => subsets.has(name)));
  return html`
    <h1>${gate.title} <${Badge} word=${gate.verdict} /></h1>
    <${Reasons} gate=${gate} />
    <${Remarks} remarks=${gate.remarks} />
    ${
      gate.figures[0].score &&
      html`<${Section} id="figures" title="Figures">
        <${Scores} label="Figures" rows=${gate.figures} name=${{ label: "Figure", cell: (row) => row.label }} />
      <//>`
    }
    ${gate.figures[0].change && html`<${Changes} gate=${gate} />`}
    ${
      gate.slices.length > 0 &&
      html`<${Section} id="slices" title="Slices, by ${gate.sliced_by}"><${Slices} gate=${gate} state=${state} /><//>`
    }
    <${FirstCards} filters=${{ gate: gate.name }} />
    ${
      gate.excluded.length > 0 &&
      html`<${Section} id="excluded" title="Excluded samples">
        <${Table} label="Excluded samples" columns=${EXCLUDED} rows=${gate.excluded} />
      <//>`
    }
    ${facts.length > 0 && html`<${Section} id="facts" title="How it was asked"><${Facts} tables=${facts} /><//>`}`;
}
