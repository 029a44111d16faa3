// Samples in brief, as cards that each lead to the whole sample.

import { useMemo } from "../vendor/hooks.js";
import { link } from "./address.js";
import { count, score } from "./format.js";
import { html } from "./html.js";
import { Badge, SamplesLink, Section } from "./parts.js";
import { Picture, picturesOf } from "./picture.js";
import { NOT_RIGHT, search } from "./search.js";

const MOST_PICTURES = 4;

const FIRST_CARDS = 4;

const PROMPT_CHARACTERS = 400;

const REPLY_CHARACTERS = 48;

/** `filters` stay in the address, since they decide which sample is the next. */
export const sampleState = (sample, filters) => ({ view: "sample", ...filters, of: sample.subset, id: sample.id });

/** Its change, and its result where the change does not imply that. */
export function Badges({ sample: { changes, results } }) {
  const implied = { broke: "wrong", fixed: "right", "became unparsed": "unparsed" };
  const words = [...changes, ...results].filter(
    (word) => word !== "same" && !changes.some((one) => implied[one] === word),
  );
  return words.map((word) => html`<${Badge} word=${word} /> `);
}

export function scoreOf(sample) {
  if (sample.score === null) return "none";
  return [null, sample.score].includes(sample.before)
    ? score(sample.score)
    : `${score(sample.before)} → ${score(sample.score)}`;
}

/** A long reply's end, which is where its answer stands. */
const Reply = ({ who, label, reply: { text } }) => html`<dt class=${who}>${label}</dt>
  <dd>${text.length > REPLY_CHARACTERS ? `…${text.slice(-REPLY_CHARACTERS)}` : text}</dd>`;

function Card({ sample, filters }) {
  const [{ prompt, now, before }] = sample.turns;
  const pictures = picturesOf(sample).filter(({ picture }) => picture.small || picture.full);
  const shown = pictures.slice(0, MOST_PICTURES);
  const text = prompt.map((part) => (typeof part === "string" ? part : "[picture]")).join(" ");
  return html`<article class="card">
    <h3>
      <${Badges} sample=${sample} />
      <a href=${link(sampleState(sample, filters))}>${sample.subset} <b class="id">${sample.id}</b></a>
    </h3>
    ${
      shown.length > 0 &&
      html`<div class="thumbnails ${shown.length > 1 ? "several" : ""}">
        ${shown.map(({ picture, alt, illustration }) => html`<${Picture} picture=${picture} alt=${alt} illustration=${illustration} />`)}
      </div>`
    }
    <p class="prompt">${text.slice(0, PROMPT_CHARACTERS)}</p>
    <dl>
      <dt>Truth</dt><dd>${sample.truth}</dd>
      ${before && html`<${Reply} who="before" label="Baseline" reply=${before} />`}
      <${Reply} who="now" label="This model" reply=${now} />
      <dt>Score</dt><dd>${scoreOf(sample)}</dd>
    </dl>
  </article>`;
}

export const Cards = ({ samples, filters }) => html`<div id="cards">
  ${samples.map((sample) => html`<${Card} key="${sample.subset} ${sample.id}" sample=${sample} filters=${filters} />`)}
</div>`;

function mostTelling(filters) {
  const choices = [
    ["Samples without a score", { result: "error" }],
    ["Samples that broke", { change: "broke" }],
    ["Samples that are not right", { result: NOT_RIGHT }],
    ["Samples", {}],
  ];
  const { counts } = search(filters);
  const [title, chosen] = choices.find(([, only]) =>
    Object.entries(only).every(([key, value]) => counts[key].has(value)),
  );
  const narrowed = { ...filters, ...chosen };
  return { title, narrowed, found: search(narrowed).found };
}

/** The first few of the samples that most deserve a look. */
export function FirstCards({ filters }) {
  const { title, narrowed, found } = useMemo(() => mostTelling(filters), [filters.gate]);
  return (
    found.length > 0 &&
    html`<${Section} id="first" title=${title}>
      <${Cards} samples=${found.slice(0, FIRST_CARDS)} filters=${narrowed} />
      ${found.length > FIRST_CARDS && html`<p><${SamplesLink} filters=${narrowed}>See all ${count(found.length)}<//></p>`}
    <//>`
  );
}
