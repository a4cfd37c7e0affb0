// Rows as points: their colours, the legend, and the frame round them.
// A colouring has `values` and either `levels`, which they index, or a `range` and a `scale`.
// Points are drawn as SVG, so they need no WebGL and stay vectors when saved.
"use strict";

const LEVELS_LISTED = 60, LEGEND_WIDTH = 210, MAP_MARGIN = 10, FADED = "#e1e4e8";
// Where the reader has zoomed or turned the map to, if anywhere.
const VIEW = { ranges: null, camera: null };

function swatch(level, style = level.symbol) {
  const node = element("span", { className: `swatch ${style}` });
  if (level.color) node.style.setProperty("--color", level.color);
  return node;
}

function valueInWords({ values, levels }, row) {
  return levels && values[row] !== null ? levels[values[row]].name : rounded(values[row]);
}

const colorscale = (scale) => scale.map((color, at) => [at / (scale.length - 1), color]);
const pointSize = (count) => Math.max(3, Math.min(9, 11.5 - 2 * Math.log10(count + 1)));

/** A marker for `rows`. With a level in `focus`, the others are grey. */
function marker({ values, levels, range, scale }, rows, focus = null, opacity = 0.9) {
  if (!levels) {
    const color = rows.map((row) => values[row] ?? BLANK);
    return { color, opacity, cmin: range[0], cmax: range[1], colorscale: colorscale(scale) };
  }
  const each = rows.map((row) => levels[values[row]] ?? { color: BLANK, symbol: "circle" });
  return {
    color: each.map((level, at) => (focus === null || values[rows[at]] === focus ? level.color : FADED)),
    symbol: each.map((level) => level.symbol),
    opacity: focus === null ? opacity : 1,
  };
}

/** `rows` with those in `focus` last, so that they are drawn on top. */
const focusLast = (rows, { values }, focus) => (focus === null ? rows : [...rows].sort((a, b) => (values[a] === focus) - (values[b] === focus)));

function points([x, y], rows, marker, hover = null) {
  return {
    type: "scatter",
    mode: "markers",
    x: pick(x, rows),
    y: pick(y, rows),
    customdata: rows,
    marker: { line: { width: 0 }, ...marker },
    showlegend: false,
    ...(hover ? { hoverinfo: "text", hovertext: rows.map(hover) } : { hoverinfo: "skip" }),
  };
}

/** The legend's entries. A click on a level calls `choose` with it, and a second one with null. */
function legend({ name, levels, range, scale }, focus, choose) {
  if (!levels) {
    const ramp = element("span", { className: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${scale.join()})`;
    return [element("span", {}, name), element("span", {}, rounded(range[0]), ramp, rounded(range[1]))];
  }
  const entries = levels.slice(0, LEVELS_LISTED).map((level, at) => {
    const button = element("button", { onclick: () => choose(at === focus ? null : at) }, swatch(level), level.name);
    button.setAttribute("aria-pressed", at === focus);
    return button;
  });
  const more = levels.length - entries.length;
  return more ? [...entries, element("span", { className: "key" }, `and ${whole(more)} more`)] : entries;
}

/** Fill the legend, and leave the keyboard where it was. */
function showLegend(entries) {
  const node = byId("legend"), at = [...node.children].indexOf(document.activeElement);
  node.replaceChildren(...entries);
  node.children[at]?.focus();
}

/** A figure to save, with its legend drawn beside it. `keys` are further levels. */
function withLegend({ data, layout }, node, coloring, keys = []) {
  const nothing = { type: data[0].type, mode: "markers", x: [null], y: [null], z: [null] };
  const entries = [...(coloring.levels ?? []).slice(0, LEVELS_LISTED), ...keys].map(({ name, ...marker }) => (
    { ...nothing, name: clipped(name, 26), marker: { size: 9, ...marker } }
  ));
  if (!coloring.levels) {
    const title = { text: coloring.name, side: "right" };
    const colorbar = { title, len: 0.5, y: 0, yanchor: "bottom", thickness: 10, outlinewidth: 0 };
    const bar = { ...marker(coloring, []), color: [coloring.range[0]], showscale: true, colorbar };
    entries.push({ ...nothing, showlegend: false, marker: bar });
  }
  return {
    data: [...data, ...entries],
    layout: {
      ...layout,
      width: node.clientWidth + LEGEND_WIDTH,
      height: Math.max(node.clientHeight, 20 * entries.length + 40),
      margin: { ...layout.margin, r: layout.margin.r + LEGEND_WIDTH },
      showlegend: true,
      legend: { orientation: "v", x: 1.02, y: 1, yanchor: "top", traceorder: "normal" },
    },
  };
}

/** Axes round the points, of one scale but for `stretch`; and `toPixels` for that view of `node`. */
function frame(node, [x, y], room, stretch = 1) {
  const size = [node.clientWidth, node.clientHeight].map((length) => length - 2 * MAP_MARGIN);
  const ends = [x, y].map((axis) => [axis.reduce((a, b) => Math.min(a, b)), axis.reduce((a, b) => Math.max(a, b))]);
  const least = ends.map(([low, high], at) => (high - low) / (size[at] - 2 * room));
  const widest = Math.max(...least) || 1, whole = least.map((each) => Math.max(each, widest / stretch));
  const ranges = VIEW.ranges ?? ends.map(([low, high], at) => [-1, 1].map((side) => (low + high + side * whole[at] * size[at]) / 2));
  const units = ranges.map(([low, high], at) => (high - low) / size[at]);
  const axis = (range) => ({ range: [...range], visible: false, fixedrange: !CAN_HOVER });
  return {
    size,
    unit: units[0],
    toPixels: (across, up) => [across, up].map((value, at) => (value - ranges[at][0]) / units[at]),
    layout: {
      xaxis: axis(ranges[0]),
      yaxis: { ...axis(ranges[1]), scaleanchor: "x", scaleratio: whole[0] / whole[1] },
      margin: { l: MAP_MARGIN, r: MAP_MARGIN, t: MAP_MARGIN, b: MAP_MARGIN },
      // On a touch screen, a drag should scroll the page.
      dragmode: CAN_HOVER ? "zoom" : false,
    },
  };
}
