// A gate's slices in one table, the worst first.

import { go } from "./address.js";
import { changeColumn } from "./forest.js";
import { figure, interval } from "./format.js";
import { html } from "./html.js";
import { Badge, Change, Count, SamplesLink } from "./parts.js";
import { changeAxis } from "./plots.js";
import { SCORE_COLUMN } from "./scores.js";
import { Table } from "./table.js";

const estimateColumn = (label, key) => ({
  label,
  key: (row) => row[key]?.value,
  cell: (row) =>
    row[key] &&
    html`<${SamplesLink} filters=${row.filters}>${figure(row[key].value)}<//><small>${interval(row[key])}</small>`,
});

const countColumn = (label, key, change) => ({
  label,
  key: (row) => row[key] ?? undefined,
  cell: (row) => row[key] !== null && html`<${Count} of=${row[key]} filters=${{ ...row.filters, change }} />`,
});

export function Slices({ gate, state }) {
  const compared = gate.slices.some((row) => row.change);
  const columns = [
    {
      label: "Slice",
      kind: "name",
      key: (row) => row.filters.slice,
      cell: (row) =>
        html`<${SamplesLink} filters=${row.filters}>${row.filters.slice}<//> <${Badge} word=${row.verdict} />`,
    },
    compared && estimateColumn("Baseline", "before"),
    estimateColumn("Model", "score"),
    compared && {
      label: "Change",
      key: (row) => row.change?.value,
      cell: (row) => row.change && html`<${Change} change=${row.change} filters=${row.filters} />`,
    },
    compared ? changeColumn(changeAxis(gate.slices)) : SCORE_COLUMN,
    compared && countColumn("Broke", "broke", "broke"),
    compared && countColumn("Fixed", "fixed", "fixed"),
    countColumn("Samples", "n"),
  ];
  const sort = state.sort ?? (compared ? "Change" : "Model");
  const onSort = (by) => go({ ...state, sort: by }, { replace: true });
  return html`<${Table} label="Slices" columns=${columns} rows=${gate.slices} sort=${sort} onSort=${onSort} />`;
}
