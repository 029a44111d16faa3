// Finds the samples that the address asks for.

import { gateNamed, samples } from "./data.js";

export const NOT_RIGHT = "not right";

const PREPARED_AT_ONCE = 2000;

const FILTERS = ["gate", "only", "subset", "change", "result", "slice", "q"];

/** For each filter that is chosen from a list, the values that a group of samples has. */
const FACETS = {
  subset: (group) => [group.subset],
  change: (group) => group.changes,
  result: (group) => (group.results.includes("right") ? group.results : [...group.results, NOT_RIGHT]),
  slice: (group) => group.slices,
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

/** All of a sample's text that a search looks at, in lower case. */
function wordsOf(sample) {
  const inReply = (reply) => [reply?.text, reply?.judge];
  const inTurn = ({ prompt, now, before }) => [
    ...prompt.filter((part) => part.length),
    ...inReply(now),
    ...inReply(before),
  ];
  sample.words ??= [sample.id, sample.truth, ...sample.turns.flatMap(inTurn)].join("\n").toLowerCase();
  return sample.words;
}

/** Makes the samples' words in steps between other work, so that neither opening nor the first search waits for that. */
export function prepareSearch(first = 0) {
  const next = first + PREPARED_AT_ONCE;
  samples.slice(first, next).forEach(wordsOf);
  if (next < samples.length) setTimeout(prepareSearch, 0, next);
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
  const sizes = new Map();
  for (const { group } of candidates) sizes.set(group, (sizes.get(group) ?? 0) + 1);
  const accepted = new Set();
  for (const [group, size] of sizes) {
    const missed = chosen.filter((facet) => !facet.accepts(facet.valuesOf(group)));
    if (missed.length > 1) continue;
    if (!missed.length) accepted.add(group);
    for (const { valuesOf, counts } of missed.length ? missed : facets) {
      for (const value of valuesOf(group)) counts.set(value, (counts.get(value) ?? 0) + size);
    }
  }
  const found = chosen.length ? candidates.filter(({ group }) => accepted.has(group)) : candidates;
  return { found, counts: Object.fromEntries(facets.map(({ name, counts }) => [name, counts])) };
}

/** The samples that meet the filters, with any whose id is the very text first, and the counts of each facet. */
export function search(state) {
  const text = state.q?.trim();
  const ofGate = state.gate ? samples.filter(inGate(state.gate, state.only)) : samples;
  if (!text) return faceted(ofGate, state);
  const wanted = text.toLowerCase();
  const withText = ofGate.filter((sample) => wordsOf(sample).includes(wanted));
  const { found, counts } = faceted(withText, state);
  const isExact = (sample) => sample.id === text;
  return { found: found.filter(isExact).concat(found.filter((sample) => !isExact(sample))), counts };
}
