// Templates for Preact. A value in one becomes text or an attribute, and is never read as markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export const html = htm.bind(h);
