// A sample's picture, with the target and both models' answers laid over it.

import { useState } from "../vendor/hooks.js";
import { sourceOf } from "./data.js";
import { html } from "./html.js";

export const LAYERS = {
  truth: "Truth",
  now: "This model",
  before: "Baseline",
  errors: "Errors of position",
  found: "What was parsed",
};

const clamp = (share) => Math.min(Math.max(share, 0), 1);

const percent = (share) => `${100 * share}%`;

/** A place is a point, [x, y], or a box, [left, top, right, bottom]. */
const isOff = ([left, top, right = left, bottom = top]) => right < 0 || bottom < 0 || left > 1 || top > 1;

/** The layers that an illustration has anything on. */
export const layersOf = ({ masks, paths, marks }) =>
  Object.keys(LAYERS).filter((layer) => masks[layer] || paths[layer] || marks[layer]);

export const offImage = ({ marks }, layer) => (marks[layer] ?? []).filter(isOff).length;

function Mark({ place, layer, size }) {
  const [left, top, right = left, bottom = top] = place;
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  const at = { left: percent(clamp(x)), top: percent(clamp(y)) };
  if (isOff(place)) {
    const turn = Math.atan2((y - clamp(y)) * size[1], (x - clamp(x)) * size[0]);
    return html`<svg class="mark off ${layer}" style=${{ ...at, rotate: `${turn}rad` }}><path d="M0 0L-16 -8L-16 8Z" /></svg>`;
  }
  if (place.length === 4) {
    const inset = [top, 1 - right, 1 - bottom, left].map((share) => percent(clamp(share))).join(" ");
    return html`<span class="box ${layer}" style=${{ inset }} />`;
  }
  // The baseline's mark is open in the middle, so that it hides neither a small target nor this model's point.
  const shape = layer === "now" ? html`<circle r="4" />` : html`<path d="M-6 0H-14M6 0H14M0 -6V-14M0 6V14" />`;
  return html`<svg class="mark point ${layer}" style=${at}>${shape}</svg>`;
}

function Layers({ illustration, size, hidden }) {
  const { masks, paths, marks } = illustration;
  // The truth lies over the baseline, and this model over both.
  const shown = ["found", "before", "truth", "now", "errors"].filter((layer) => !hidden.includes(layer));
  const layerOf = (layer) => html`
    ${masks[layer] && html`<img key=${masks[layer]} class="layer ${layer}" src=${sourceOf(masks[layer])} alt="" />`}
    ${
      paths[layer] &&
      html`<svg class="layer ${layer}" viewBox="0 0 10000 10000" preserveAspectRatio="none">
        <path class=${paths[layer].endsWith("Z") ? "area" : undefined} d=${paths[layer]} />
      </svg>`
    }
    ${marks[layer]?.map((place) => html`<${Mark} place=${place} layer=${layer} size=${size} />`)}`;
  return html`<div class="layers" aria-hidden="true">${shown.map(layerOf)}</div>`;
}

/** Shows the thumbnail, or with `large` the file beside the page. Either stands in for the other if that is absent. */
export function Picture({ picture, alt, illustration, hidden = [], large = false }) {
  const [failed, setFailed] = useState([]);
  const paths = large ? [picture.full, picture.small] : [picture.small, picture.full];
  const path = paths.find((one) => one && !failed.includes(one));
  if (!path) {
    return failed.length > 0 && html`<p class="absent">This picture is in a file that is not beside the page.</p>`;
  }
  return html`<div class="picture" style=${{ "--aspect": picture.size[0] / picture.size[1] }}>
    <img key=${path} src=${sourceOf(path)} alt=${alt} decoding="async" onError=${() => setFailed([...failed, path])} />
    ${illustration && html`<${Layers} illustration=${illustration} size=${picture.size} hidden=${hidden} />`}
  </div>`;
}

/** All of a sample's pictures: those that it was asked with, and then those that were drawn. */
export function picturesOf({ illustration }) {
  if (!illustration) return [];
  const asked = illustration.pictures.map((picture, number) => ({
    key: String(number + 1),
    picture,
    alt: picture.caption ? "Frames of the video" : `Image ${number + 1}`,
    illustration: number === 0 ? illustration : undefined,
  }));
  const drawn = Object.entries(illustration.drawn).map(([key, picture]) => ({
    key,
    picture,
    alt: `Drawn by ${key.startsWith("now") ? "this model" : "the baseline"}`,
    isDrawn: true,
  }));
  return [...asked, ...drawn];
}
