// The forest plot: every gate's change from the baseline against its margin, and under them the pools.

import { html } from "./html.js";
import { Change, Count, GateLink } from "./parts.js";
import { ChangePlot, changeAxis, Legend, Ticks } from "./plots.js";
import { Table } from "./table.js";

const COUNTS = { Broke: "broke", Fixed: "fixed", "Became unparsed": "became unparsed" };

/** A gate's leading figure, and any other that has a margin or has set an alarm off. */
const linesOf = (gate) =>
  gate.figures.filter((row) => row.change && (row.leads || row.is_margin_or_alarm)).map((row) => ({ ...row, gate }));

export const GATE_COLUMN = {
  label: "Gate",
  kind: "name",
  cell: (row) => html`<${GateLink} gate=${row.gate} />${row.label !== "accuracy" && html`<small>${row.label}</small>`}`,
};

export const changeColumn = (axis) => ({
  label: "Plot",
  kind: "chart",
  head: html`<${Ticks} axis=${axis} label="Plot" />`,
  cell: (row) => row.change && html`<${ChangePlot} of=${row} axis=${axis} isPool=${row.gate?.is_pool} />`,
});

export function Forest({ gates }) {
  const rows = gates.toSorted((a, b) => a.is_pool - b.is_pool).flatMap(linesOf);
  const columns = [
    GATE_COLUMN,
    { label: "Change", cell: (row) => html`<${Change} change=${row.change} filters=${row.filters} />` },
    changeColumn(changeAxis(rows)),
    { label: "Margin", cell: (row) => row.margin !== null && String(row.margin) },
    ...Object.entries(COUNTS).map(([label, change]) => ({
      label,
      cell: (row) =>
        row.leads && html`<${Count} of=${row.gate.changes[change]} filters=${{ ...row.filters, change }} />`,
    })),
  ];
  const marks = {
    gate: "change, between its one-sided 95% bounds; below 0 is worse",
    pool: rows.some((row) => row.gate.is_pool) && "pool",
    threshold: rows.some((row) => row.margin !== null) && "margin, which the lower bound must clear",
  };
  const rowClass = (row) => (row.gate.is_pool ? "pool" : undefined);
  return html`<${Table} label="Changes" columns=${columns} rows=${rows} rowClass=${rowClass} /><${Legend} marks=${marks} />`;
}
