// The page of several samples. The legend of their mixes is the page's own, until it is saved.
"use strict";

for (const [id, figure] of Object.entries(DATA.charts)) {
  const node = byId(id), hasLegend = id === "mixes" && DATA.levels;
  show(node, (isSaved) => (isSaved && hasLegend ? withLegend(figure, node, DATA) : figure));
}
