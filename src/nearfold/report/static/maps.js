// Rows as points: their colours, the legend, and names that keep out of each other's way.
// A colouring has `values` and either `levels`, which they index, or a `range` and a `scale`.
// Points are drawn as SVG, so they need no WebGL and stay vectors when saved.
"use strict";

const LEVELS_LISTED = 60, LEGEND_WIDTH = 210, MAP_MARGIN = 10;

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

/** A marker for `rows`. With a level in `focus`, the others fade. */
function marker({ values, levels, range, scale }, rows, focus = null, opacity = 0.9) {
  if (!levels) {
    const color = rows.map((row) => values[row] ?? BLANK);
    return { color, opacity, cmin: range[0], cmax: range[1], colorscale: colorscale(scale) };
  }
  const each = rows.map((row) => levels[values[row]] ?? { color: BLANK, symbol: "circle" });
  return {
    color: each.map((level) => level.color),
    symbol: each.map((level) => level.symbol),
    opacity: focus === null ? opacity : rows.map((row) => (values[row] === focus ? opacity : 0.04)),
  };
}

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
      legend: { orientation: "v", x: 1.02, y: 1, yanchor: "top" },
    },
  };
}

/** Axes round the points, of one scale but for `stretch`; and `toPixels` for that view of `node`. */
function frame(node, [x, y], room, stretch = 1) {
  const size = [node.clientWidth, node.clientHeight].map((length) => length - 2 * MAP_MARGIN);
  const ends = [x, y].map((axis) => [axis.reduce((a, b) => Math.min(a, b)), axis.reduce((a, b) => Math.max(a, b))]);
  const least = ends.map(([low, high], at) => (high - low) / (size[at] - 2 * room));
  const unit = Math.max(...least) || 1, units = least.map((each) => Math.max(each, unit / stretch));
  const ranges = ends.map(([low, high], at) => [-1, 1].map((side) => (low + high + side * units[at] * size[at]) / 2));
  const axis = (range) => ({ range, visible: false, fixedrange: !CAN_HOVER });
  return {
    size,
    unit,
    toPixels: (...point) => point.map((value, at) => (value - ranges[at][0]) / units[at]),
    layout: {
      xaxis: axis(ranges[0]),
      yaxis: { ...axis(ranges[1]), scaleanchor: "x", scaleratio: units[0] / units[1] },
      margin: { l: MAP_MARGIN, r: MAP_MARGIN, t: MAP_MARGIN, b: MAP_MARGIN },
      // On a touch screen, a drag should scroll the page.
      dragmode: CAN_HOVER ? "zoom" : false,
    },
  };
}

const SIDES = [[0, 1], [1, 0], [-1, 0], [0, -1], [0.8, 0.8], [-0.8, 0.8], [0.8, -0.8], [-0.8, -0.8]];
const ruler = element("canvas", {}).getContext("2d");

/** Annotations for `places` ({text, x, y}), each on the side of its point where it covers least. */
function placeNames(places, view, gap, { weight = 400, ...style } = {}) {
  const size = view.size[0] < 500 ? 10.5 : 12.5;
  ruler.font = `${weight} ${size}px ${FONT}`;
  const boxes = places.map(({ x, y }) => [...view.toPixels(x, y), 8, 8]);
  const shared = (a, b, at) => Math.max(0, Math.min(a[at + 2], b[at + 2], (a[at + 2] + b[at + 2]) / 2 - Math.abs(a[at] - b[at])));
  const overlap = (a, b) => shared(a, b, 0) * shared(a, b, 1);
  const inside = [view.size[0] / 2, view.size[1] / 2, ...view.size.map((length) => length + 2 * MAP_MARGIN)];
  const names = places.map(({ text }) => clipped(text, 24));
  // The second round lets a name make way for those that came after it.
  for (const at of [...places.keys(), ...places.keys()]) {
    const [x, y] = boxes[at], width = ruler.measureText(names[at]).width + 4, height = size + 3;
    const others = boxes.filter((_, other) => other !== places.length + at);
    const cost = (box) => Math.round(others.reduce((sum, other) => sum + overlap(box, other), 3 * (width * height - overlap(box, inside))));
    boxes[places.length + at] = SIDES
      .map(([right, up]) => [x + right * (gap + width / 2), y + up * (gap + height / 2), width, height])
      .reduce((best, box) => (cost(box) < cost(best) ? box : best));
  }
  return places.map(({ x, y }, at) => {
    const [xshift, yshift] = [0, 1].map((axis) => boxes[places.length + at][axis] - boxes[at][axis]);
    return { text: names[at], x, y, xshift, yshift, showarrow: false, font: { size, weight }, ...style };
  });
}

/** Two ways back from a zoom: a button, and a double click. */
function offerUnzoom(node, unzoom) {
  const button = byId("unzoom");
  button.onclick = () => { button.hidden = true; unzoom(); };
  node.on("plotly_relayout", (change) => { if ("xaxis.range[0]" in change || "yaxis.range[0]" in change) button.hidden = false; });
  node.on("plotly_doubleclick", button.onclick);
}

/** `layout` as the reader has zoomed or turned it. */
function asViewed(layout, node) {
  if (layout.scene) return { ...layout, scene: { ...layout.scene, camera: node.layout.scene.camera } };
  const zoomed = (axis) => ({ ...layout[axis], range: [...node.layout[axis].range] });
  return { ...layout, xaxis: zoomed("xaxis"), yaxis: zoomed("yaxis") };
}
