// One sample in full: its pictures, its prompts, and both models' replies.

import { go, link } from "./address.js";
import { Badges, sampleState, scoreOf } from "./card.js";
import { report, samples } from "./data.js";
import { count, counted, figure } from "./format.js";
import { html } from "./html.js";
import { stepKeys, useKeys } from "./keys.js";
import { SamplesLink } from "./parts.js";
import { LAYERS, offImage, Picture, picturesOf } from "./picture.js";
import { PAGE_SIZE } from "./samples.js";
import { filtersIn } from "./search.js";
import { hiddenLayers, LayerSwitches, Viewer } from "./viewer.js";

function Figure({ shown: { key, picture, alt, illustration }, state }) {
  const image = html`<a href=${link({ ...state, zoom: key })} title="Enlarge">
    <${Picture} picture=${picture} alt=${alt} illustration=${illustration} hidden=${hiddenLayers(state)} large />
  </a>`;
  const off = illustration ? ["now", "before"].filter((layer) => offImage(illustration, layer)) : [];
  return html`<figure class=${picture.caption ? "video" : undefined}>
    ${(picture.small || picture.full) && image}
    ${illustration && html`<${LayerSwitches} illustration=${illustration} state=${state} />`}
    ${off.map(
      (layer) => html`<p class="off-image faint">
        ${LAYERS[layer]}: ${counted(offImage(illustration, layer), "place")} off the image, marked by an arrow at its edge.
      </p>`,
    )}
    ${picture.caption && html`<figcaption class="faint">${picture.caption}</figcaption>`}
  </figure>`;
}

const Reply = ({ who, reply: { text, read, judge }, drawn, state }) => html`<div class="reply ${who}">
  <h3>${LAYERS[who]} <span class="faint read">${read}</span></h3>
  ${drawn ? html`<${Figure} shown=${drawn} state=${state} />` : html`<pre>${text}</pre>`}
  ${judge && html`<h4 class="faint">The judge said</h4><pre class="judge">${judge}</pre>`}
</div>`;

/** `within` has the pictures that stand within its prompt. */
function Turn({ turn, number, pictures, within, state }) {
  function partOf(part) {
    if (typeof part === "string") return html`<pre>${part}</pre>`;
    if (within[part]) return html`<${Figure} shown=${within[part]} state=${state} />`;
    return html`<p class="faint">[picture ${part + 1}]</p>`;
  }
  function replyOf(who) {
    const drawn = pictures.find(({ key }) => key === `${who}-${number}`);
    return turn[who] && html`<${Reply} who=${who} reply=${turn[who]} drawn=${drawn} state=${state} />`;
  }
  return html`<div class="turn">
    <h2>Prompt <span class="faint">${turn.label}</span></h2>
    <div class="prompt">${turn.prompt.map(partOf)}</div>
    <div class="replies">${replyOf("before")}${replyOf("now")}</div>
  </div>`;
}

function Outcome({ sample }) {
  const notes = report.sample_notes.filter((note) => note.subset === sample.subset && note.id === sample.id);
  const sliceOf = (slice) => html`<${SamplesLink} filters=${{ subset: sample.subset, slice }}>${slice}<//> `;
  const measures = Object.entries(sample.measures);
  return html`<dl id="outcome">
    <dt>Truth</dt><dd><b>${sample.truth}</b></dd>
    <dt>Score</dt><dd>${scoreOf(sample)}</dd>
    ${measures.length > 0 && html`<dt>Measures</dt><dd class="row">${measures.map(([name, value]) => html`<span>${name} ${figure(value)}</span>`)}</dd>`}
    ${sample.slices.length > 0 && html`<dt>Slices</dt><dd class="row">${sample.slices.map(sliceOf)}</dd>`}
    ${notes.map((note) => html`<dt>Note</dt><dd>${note.text}</dd>`)}
  </dl>`;
}

function Body({ sample, state }) {
  const { illustration } = sample;
  const pictures = picturesOf(sample);
  const asked = pictures.filter((shown) => !shown.isDrawn);
  const [beside, within] = illustration?.is_interleaved ? [[], asked] : [asked, []];
  const enlarged = pictures.find(({ key }) => key === state.zoom);
  const note = illustration ? illustration.note : "The report has no pictures of this sample.";
  const turnOf = (turn, number) =>
    html`<${Turn} turn=${turn} number=${number} pictures=${pictures} within=${number ? [] : within} state=${state} />`;
  return html`<div id="sample">
    ${beside.length > 0 && html`<div class="figures">${beside.map((shown) => html`<${Figure} shown=${shown} state=${state} />`)}</div>`}
    <div>
      <${Outcome} sample=${sample} />
      ${note && html`<p id="note" class="faint">${note}</p>`}
      ${sample.turns.map(turnOf)}
    </div>
    ${enlarged && html`<${Viewer} key=${enlarged.key} shown=${enlarged} state=${state} />`}
  </div>`;
}

/** `found` has the samples that meet the address's filters, through which the keys step. */
export function SampleView({ state, found }) {
  const sample = samples.find(({ subset, id }) => id === state.id && subset === state.of);
  const place = found.indexOf(sample);
  const page = Math.floor(place / PAGE_SIZE) + 1;
  const list = { view: "samples", ...filtersIn(state), page: page > 1 && page };
  const stateAt = (step) =>
    place >= 0 && found[place + step] && { ...sampleState(found[place + step], filtersIn(state)), hide: state.hide };
  useKeys({
    ...stepKeys((step) => stateAt(step) && go(stateAt(step))),
    Escape: () => go(list),
    z: () => document.querySelector("#sample figure a")?.click(),
  });
  if (!sample) {
    return html`<h1>No such sample</h1><p>This page has no sample <b>${state.id}</b> of <b>${state.of}</b>.</p>`;
  }
  const stepTo = (step, id, text) =>
    stateAt(step)
      ? html`<a id=${id} href=${link(stateAt(step))}>${text}</a>`
      : html`<span class="faint">${text}</span>`;
  return html`
    <nav class="row" aria-label="Samples">
      <a href=${link(list)}>List</a>
      ${stepTo(-1, "previous", "← Previous")}
      ${place >= 0 && html`<span id="place">${count(place + 1)} of ${count(found.length)}</span>`}
      ${stepTo(1, "next", "Next →")}
      <span class="keys faint last"><kbd>←</kbd> <kbd>→</kbd> step, <kbd>z</kbd> enlarges, <kbd>Esc</kbd> goes back</span>
    </nav>
    <h1>${sample.subset} <b class="id">${sample.id}</b> <${Badges} sample=${sample} /></h1>
    <${Body} key="${sample.subset} ${sample.id}" sample=${sample} state=${state} />`;
}
