// Unpacks what html.py put into the page.

const textOf = (id) => document.getElementById(id).textContent;

const replyOf = ([text, read, judge]) => ({ text, read, judge });

const turnOf = ([label, prompt, now, before]) => ({
  label,
  prompt,
  now: replyOf(now),
  before: before && replyOf(before),
});

async function unpacked(base64) {
  const packed = await fetch(`data:application/gzip;base64,${base64}`);
  return new Response(packed.body.pipeThrough(new DecompressionStream("gzip"))).json();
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
