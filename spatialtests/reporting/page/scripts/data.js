// Unpacks what html.py put into the page.

const textOf = (id) => document.getElementById(id).textContent;

const replyOf = ([text, read, judge]) => ({ text, read, judge });

const turnOf = ([label, prompt, now, before]) => ({
  label,
  prompt,
  now: replyOf(now),
  before: before && replyOf(before),
});

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return bytes;
}

function unpacked(base64) {
  const packed = new Response(bytesOf(base64)).body;
  return new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
}

const groups = new Map();

/** Samples that no filter from a list can tell apart share one group, so that it is tested once for all of them. */
function groupOf(subset, changes, results, slices) {
  const key = `${subset}\0${changes}\0${results}\0${slices.join("\0")}`;
  if (!groups.has(key)) groups.set(key, { subset, changes, results, slices });
  return groups.get(key);
}

/** The rows' fields stand in the order of `SampleRow` in sample_rows.py. */
function samplesOf({ subset, rows, illustrations }) {
  const byId = new Map(Object.entries(illustrations));
  return rows.map(([id, rank, changes, results, score, before, truth, slices, measures, turns]) => ({
    subset,
    id,
    rank,
    changes,
    results,
    score,
    before,
    truth,
    slices,
    measures,
    turns: turns.map(turnOf),
    group: groupOf(subset, changes, results, slices),
    illustration: byId.get(id),
  }));
}

export const report = JSON.parse(textOf("report"));

/** Every sample, the most telling first. */
export const samples = (await unpacked(textOf("samples"))).flatMap(samplesOf).sort((a, b) => a.rank - b.rank);

const embedded = JSON.parse(textOf("pictures"));

/** Where a picture loads from: the page itself if it holds it, or else the file beside the page. */
export const sourceOf = (path) => embedded[path] ?? path;

export const gateNamed = (name) => report.gates.find((gate) => gate.name === name);

export const hasBaseline = report.baselines.length > 0;
