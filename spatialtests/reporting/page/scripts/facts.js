// What made the run: the model, the data and the settings, beside the baseline's.

import { useState } from "../vendor/hooks.js";
import { report } from "./data.js";
import { counted } from "./format.js";
import { html } from "./html.js";
import { Section } from "./parts.js";
import { Table } from "./table.js";

function FactTable({ table: { title, facts }, isOpen }) {
  const differences = facts.filter((fact) => fact.differs).length;
  const columns = [
    {
      label: "What",
      kind: "name",
      cell: (fact) => html`${fact.name} ${fact.differs && html`<span class="badge unsure">differs</span>`}`,
    },
    { label: "This run", kind: "text", cell: (fact) => fact.now },
    facts.some((fact) => fact.before !== null) && { label: "Baseline", kind: "text", cell: (fact) => fact.before },
  ];
  return html`<details class="facts" open=${isOpen || differences > 0}>
    <summary>${title}${differences > 0 && html`<span class="faint"> · ${counted(differences, "difference")}</span>`}</summary>
    <${Table} label=${title} columns=${columns} rows=${facts} rowClass=${(fact) => (fact.differs ? "differs" : undefined)} />
  </details>`;
}

const MOST_OPEN = 5;

export const Facts = ({ tables }) =>
  tables.map((table, number) => html`<${FactTable} table=${table} isOpen=${number < MOST_OPEN} />`);

function Command() {
  const [label, setLabel] = useState("Copy");
  async function copy() {
    getSelection().selectAllChildren(document.getElementById("command"));
    try {
      await navigator.clipboard.writeText(report.command);
      setLabel("Copied");
    } catch {
      setLabel("Selected"); // A page that came over plain HTTP may not use the clipboard.
    }
  }
  return html`<${Section} id="repeat" title="To repeat it">
    <div class="command"><pre id="command">${report.command}</pre><button type="button" onClick=${copy}>${label}</button></div>
  <//>`;
}

export const RunView = () => html`
  <h1>How it was run</h1>
  ${report.command && html`<${Command} />`}
  <${Section} id="facts" title="Model, settings and data"><${Facts} tables=${report.facts} /><//>`;
