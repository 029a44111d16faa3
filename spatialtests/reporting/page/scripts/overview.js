// The first view: the verdict and its causes, every gate, and the first samples to look at.

import { link } from "./address.js";
import { FirstCards } from "./card.js";
import { report } from "./data.js";
import { Forest, GATE_COLUMN } from "./forest.js";
import { counted } from "./format.js";
import { html } from "./html.js";
import { Section } from "./parts.js";
import { Reasons, Scores } from "./scores.js";

const MOST_OPEN_REMARKS = 6;

/** They start folded where they would push the scores off the first screen. */
export function Remarks({ remarks }) {
  const isOpen = remarks.length <= MOST_OPEN_REMARKS && matchMedia("(width > 960px)").matches;
  const warnings = remarks.filter((remark) => remark.is_warning).length;
  const counts = [
    warnings && counted(warnings, "warning"),
    remarks.length > warnings && counted(remarks.length - warnings, "note"),
  ];
  return (
    remarks.length > 0 &&
    html`<details id="remarks" class="panel ${warnings ? "unsure" : "neutral"}" open=${isOpen}>
      <summary>${counts.filter(Boolean).join(" and ")}</summary>
      <ul>${remarks.map((remark) => html`<li>${remark.text}</li>`)}</ul>
    </details>`
  );
}

const Verdict = () => html`<div id="verdict" class="panel ${report.tone}">
  <h1>${report.headline}</h1>
  <p id="outcome">${report.outcome}</p>
  <p class="faint">
    ${report.tally} Model <b>${report.model}</b>${report.baselines.map((name) => html`, baseline <b>${name}</b>`)}.${" "}
    <a href=${link({ view: "run" })}>How it was run</a>
  </p>
</div>`;

export function Overview() {
  const rows = report.gates.map((gate) => ({ ...gate.figures[0], gate }));
  const below = ({ gate }) => gate.reasons.length > 0 && html`<${Reasons} gate=${gate} />`;
  return html`
    <${Verdict} />
    <${Remarks} remarks=${report.remarks} />
    <${Section} id="gates" title="Gates">
      ${rows.length > 0 && html`<${Scores} label="Gates" rows=${rows} name=${GATE_COLUMN} below=${below} />`}
      ${report.not_run.length > 0 && html`<p class="faint">Not run: ${report.not_run.join(", ")}.</p>`}
    <//>
    ${
      rows.some((row) => row.change) &&
      html`<${Section} id="forest" title="Change from the baseline"><${Forest} gates=${report.gates} /><//>`
    }
    <${FirstCards} filters=${{}} />`;
}
