// The compare page's pictures: the same rows, in the same colours, by each method.
"use strict";

const ROWS = upTo(DATA.ids.length), { coloring } = DATA;
let focused = null;

function picture(node, axes, isSaved) {
  const rows = coloring ? focusLast(ROWS, coloring, focused) : ROWS;
  const colors = coloring ? marker(coloring, rows, focused, 0.8) : { color: DATA.plain_color, opacity: 0.8 };
  const hover = (row) => (coloring ? `${DATA.ids[row]}\n${valueInWords(coloring, row)}` : DATA.ids[row]);
  // A thumbnail is too small for a paper.
  const sheet = isSaved ? { clientWidth: 520, clientHeight: 520 } : node;
  const size = pointSize(ROWS.length) * (isSaved ? 1 : 0.65);
  const layout = { ...frame(sheet, axes, 4).layout, width: sheet.clientWidth, height: sheet.clientHeight };
  const figure = { data: [points(axes, rows, { ...colors, size }, hover)], layout };
  return isSaved && coloring ? withLegend(figure, sheet, coloring) : figure;
}

const redraws = Object.entries(DATA.pictures).map(([method, axes]) => {
  const node = byId(method);
  return show(node, (isSaved) => picture(node, axes, isSaved));
});

function describeColors() {
  showLegend([element("span", { className: "key" }, coloring.name), ...legend(coloring, focused, (level) => {
    focused = level;
    describeColors();
    redraws.forEach((redraw) => redraw());
  })]);
}

if (coloring) describeColors();
