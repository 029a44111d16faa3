const panel = document.getElementById("filters");
const search = document.getElementById("search");
const cards = [...document.querySelectorAll("#cards article")].map((element) => ({
  element,
  words: [...element.querySelectorAll("pre, .words")].map((part) => part.textContent.toLowerCase()).join("\n"),
}));

function applyFilters() {
  const chosen = [...panel.querySelectorAll("select")].filter((select) => select.value);
  const wanted = search.value.trim().toLowerCase();
  for (const { element, words } of cards) {
    const fits = chosen.every((select) => element.dataset[select.dataset.filter].split(" ").includes(select.value));
    element.hidden = !(fits && words.includes(wanted));
  }
  const shown = cards.filter(({ element }) => !element.hidden).length;
  document.getElementById("count").value = `${shown} of ${cards.length} shown`;
}

panel.addEventListener("input", applyFilters);
panel.addEventListener("change", applyFilters);
// A browser puts earlier choices back after a reload, without an event of their own.
window.addEventListener("pageshow", applyFilters);
panel.hidden = false;
