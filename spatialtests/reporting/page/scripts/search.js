// Finds the samples that the address asks for.

import { gateNamed, samples } from "./data.js";

export const NOT_RIGHT = "not right";

export const FILTERS = ["gate", "only", "subset", "change", "result", "slice", "q"];

/** For each filter that is chosen from a list, the values that a sample has. */
const FACETS = {
  subset: (sample) => [sample.subset],
  change: (sample) => sample.changes,
  result: (sample) => (sample.results.includes("right") ? sample.results : [...sample.results, NOT_RIGHT]),
  slice: (sample) => sample.slices,
};

export const filtersIn = (state) => Object.fromEntries(FILTERS.map((name) => [name, state[name]]));

function inGate(name, only) {
  const gate = gateNamed(name);
  if (!gate) return () => false;
  const subsets = new Map(gate.subsets.map((part) => [part.name, { ...part, uncounted: new Set(part.uncounted) }]));
  const named = only && new Set(gate.lists.find((list) => list.key === only)?.samples);
  return (sample) => {
    const part = subsets.get(sample.subset);
    return part && !part.uncounted.has(sample.id) && (!named || named.has(part.prefix + sample.id));
  };
}

function withText(text) {
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const has = (part) => typeof part === "string" && pattern.test(part);
  const inReply = (reply) => reply && (has(reply.text) || has(reply.judge));
  const inTurn = (turn) => turn.prompt.some(has) || inReply(turn.now) || inReply(turn.before);
  return (sample) => has(sample.id) || has(sample.truth) || sample.turns.some(inTurn);
}

/** A threshold's slice may join several, as in "light=dim,room=hall". */
function fits(facet, wanted) {
  const parts = facet === "slice" ? wanted.split(/,(?=[^,=]+=)/) : [wanted];
  return (values) => values.includes(wanted) || parts.every((part) => values.includes(part));
}

/** Applies the facets. Each value's count is what choosing it would find, with the other filters as they are. */
function faceted(candidates, state) {
  const facets = Object.entries(FACETS).map(([name, valuesOf]) => ({
    name,
    valuesOf,
    accepts: state[name] ? fits(name, state[name]) : null,
    counts: new Map(),
  }));
  const chosen = facets.filter((facet) => facet.accepts);
  const found = [];
  for (const sample of candidates) {
    const missed = chosen.filter((facet) => !facet.accepts(facet.valuesOf(sample)));
    if (missed.length > 1) continue;
    if (!missed.length) found.push(sample);
    for (const { valuesOf, counts } of missed.length ? missed : facets) {
      for (const value of valuesOf(sample)) counts.set(value, (counts.get(value) ?? 0) + 1);
    }
  }
  return { found, counts: Object.fromEntries(facets.map(({ name, counts }) => [name, counts])) };
}

/** The samples that meet the filters, with any whose id is the very text first, and the counts of each facet. */
export function search(state) {
  const text = state.q?.trim();
  const ofGate = state.gate ? samples.filter(inGate(state.gate, state.only)) : samples;
  if (!text) return faceted(ofGate, state);
  const { found, counts } = faceted(ofGate.filter(withText(text)), state);
  const isExact = (sample) => sample.id === text;
  return { found: found.filter(isExact).concat(found.filter((sample) => !isExact(sample))), counts };
}
