// A picture at full size, with zoom and with layers that can be switched off.

import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import Panzoom from "../vendor/panzoom.js";
import { go } from "./address.js";
import { html } from "./html.js";
import { LAYERS, layersOf, Picture } from "./picture.js";

const PAN = 60;

const PANS = { ArrowLeft: [PAN, 0], ArrowRight: [-PAN, 0], ArrowUp: [0, PAN], ArrowDown: [0, -PAN] };

export const hiddenLayers = (state) => state.hide?.split(",") ?? [];

export function LayerSwitches({ illustration, state }) {
  const [layers, hidden] = [layersOf(illustration), hiddenLayers(state)];
  function toggle(layer) {
    const hide = hidden.includes(layer) ? hidden.filter((one) => one !== layer) : [...hidden, layer];
    go({ ...state, hide: hide.join(",") }, { replace: true });
  }
  const switchOf = (layer) => html`<label class=${layer}>
    <input type="checkbox" name=${layer} checked=${!hidden.includes(layer)} onChange=${() => toggle(layer)} />
    ${LAYERS[layer]}
  </label>`;
  return (
    layers.length > 0 && html`<div class="switches" role="group" aria-label="Layers">${layers.map(switchOf)}</div>`
  );
}

export function Viewer({ shown: { picture, alt, illustration }, state }) {
  const [dialog, canvas, zoom] = [useRef(), useRef(), useRef()];
  useLayoutEffect(() => {
    const [opened, element] = [dialog.current, canvas.current];
    opened.showModal();
    zoom.current = Panzoom(element, { minScale: 1, maxScale: 32, step: 0.5, canvas: true });
    // Marks and lines keep their size on the screen, or they would grow over what one wants to see.
    element.addEventListener("panzoomchange", ({ detail }) => element.style.setProperty("--zoom", detail.scale));
    element.parentElement.addEventListener("wheel", zoom.current.zoomWithWheel);
    return () => {
      zoom.current.destroy();
      opened.close(); // This gives the focus back.
    };
  }, []);
  const zoomIn = () => zoom.current.zoomIn({ animate: false });
  const zoomOut = () => zoom.current.zoomOut({ animate: false });
  const fit = () => zoom.current.reset({ animate: false });
  const close = () => go({ ...state, zoom: "" }, { replace: true });
  function onKeyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const pan = PANS[event.key]?.map((pixels) => pixels / zoom.current.getScale());
    if (pan) zoom.current.pan(...pan, { relative: true });
    ({ "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit })[event.key]?.();
  }
  return html`<dialog id="viewer" ref=${dialog} aria-label=${alt} onCancel=${close} onKeyDown=${onKeyDown}>
    <div class="row">
      <button type="button" id="zoom-in" aria-label="Zoom in" onClick=${zoomIn}>+</button>
      <button type="button" aria-label="Zoom out" onClick=${zoomOut}>−</button>
      <button type="button" onClick=${fit}>Fit</button>
      ${illustration && html`<${LayerSwitches} illustration=${illustration} state=${state} />`}
      <button type="button" class="last" onClick=${close}>Close</button>
    </div>
    <div class="stage"><div class="canvas" ref=${canvas}>
      <${Picture} picture=${picture} alt=${alt} illustration=${illustration} hidden=${hiddenLayers(state)} large />
    </div></div>
  </dialog>`;
}
