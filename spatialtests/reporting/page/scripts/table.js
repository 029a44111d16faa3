// A table whose rows become labelled blocks on a narrow screen.

import { html } from "./html.js";

const byKey = (key, direction) => (a, b) => {
  const [first, second] = [key(a), key(b)];
  if (first === undefined || second === undefined) return (first === undefined) - (second === undefined);
  return (
    direction * (typeof first === "string" ? first.localeCompare(second, "en", { numeric: true }) : first - second)
  );
};

function Head({ column, sort, onSort }) {
  const { label, kind, head, key } = column;
  if (!key) return html`<th scope="col" class=${kind}>${head ?? label}</th>`;
  const order = sort === label ? "ascending" : sort === `-${label}` ? "descending" : undefined;
  return html`<th scope="col" class="${kind} sorts" aria-sort=${order}>
    <button type="button" onClick=${() => onSort(order === "ascending" ? `-${label}` : label)}>${label}</button>
  </th>`;
}

function Cell({ column: { label, kind, cell }, row }) {
  if (kind === "name") return html`<th scope="row" class="name">${cell(row)}</th>`;
  const content = cell(row);
  return html`<td class=${kind} data-label=${label}>${content ? html`<div>${content}</div>` : null}</td>`;
}

/**
 * A column has a `label`, a `kind` and a `cell`, and a `key` if it can be sorted by. Columns that are false are left out.
 * `sort` is a column's label, with "-" before it for descending order. `below` gives what stands under a row.
 */
export function Table({ label, columns, rows, sort, onSort, rowClass, below }) {
  const shown = columns.filter(Boolean);
  const key = shown.find((column) => column.label === sort?.replace(/^-/, ""))?.key;
  const sorted = key ? rows.toSorted(byKey(key, sort.startsWith("-") ? -1 : 1)) : rows;
  const rowsOf = (row) => {
    const more = below?.(row);
    return html`
      <tr class=${rowClass?.(row)}>${shown.map((column) => html`<${Cell} column=${column} row=${row} />`)}</tr>
      ${more && html`<tr class="below"><td colspan=${shown.length}>${more}</td></tr>`}`;
  };
  return html`<table aria-label=${label}>
    <thead><tr>${shown.map((column) => html`<${Head} column=${column} sort=${sort} onSort=${onSort} />`)}</tr></thead>
    <tbody>${sorted.map(rowsOf)}</tbody>
  </table>`;
}
