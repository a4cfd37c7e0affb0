// The embed page's map, flat or in three dimensions.
"use strict";

const MOST_ROWS_NAMED = 60;
const mapNode = byId("map"), ROWS = upTo(DATA.ids.length), DIMS = DATA.axes.length;
const HAS_WEBGL = DIMS > 2 && element("canvas", {}).getContext("webgl") !== null;
const VIEWS = [
  ...(HAS_WEBGL ? [[0, 1, 2]] : []),
  ...[[0, 1], [0, 2], [1, 2], [2, 3], [4, 5]].filter(([, last]) => last < Math.max(DIMS, 2)),
];
const mirrors = byId("mirrors").querySelectorAll("button");
const firstView = HAS_WEBGL && DIMS > 3 ? 1 : 0;
const state = { view: VIEWS[firstView], coloring: DATA.colorings[DATA.first_coloring], focus: null, signs: [1, 1] };

function hoverText(row) {
  const { coloring } = state;
  return coloring ? `${DATA.ids[row]}\n${coloring.name}: ${valueInWords(coloring, row)}` : DATA.ids[row];
}

const rowsInOrder = () => (state.coloring ? focusLast(ROWS, state.coloring, state.focus) : ROWS);
const namedRows = ([x, y, z]) => (ROWS.length > MOST_ROWS_NAMED ? [] : ROWS.map((row) => ({ text: DATA.ids[row], x: x[row], y: y[row], ...(z && { z: z[row] }) })));

function style() {
  const colors = state.coloring ? marker(state.coloring, rowsInOrder(), state.focus, 0.85) : { color: DATA.plain_color, opacity: 0.85 };
  return { ...colors, size: pointSize(ROWS.length) + (mapNode.clientWidth < 500 ? -1 : 0.5) };
}

function flatFigure() {
  const x = DATA.axes[state.view[0]].map((value) => state.signs[0] * value);
  // One dimension is drawn against the order of the rows, which spreads them out.
  const span = Math.max(...x) - Math.min(...x) || 1;
  const y = (DATA.axes[state.view[1]] ?? ROWS.map((row) => (-0.4 * span * row) / ROWS.length)).map((value) => state.signs[1] * value);
  const places = namedRows([x, y]), view = frame(mapNode, [x, y], places.length ? 26 : 14);
  const { annotations, shapes } = scaleBar(view);
  return {
    data: [points([x, y], rowsInOrder(), style(), hoverText)],
    layout: { ...view.layout, annotations: [...placeNames(places, view, 5), ...annotations], shapes },
  };
}

/** A bar of a round length, and the axes' names, in the lower left corner. */
function scaleBar({ unit, layout }) {
  const power = 10 ** Math.floor(Math.log10(110 * unit));
  const length = power * [5, 2, 1].find((step) => step * power <= 110 * unit);
  const [x0, y] = [layout.xaxis.range[0] + 6 * unit, layout.yaxis.range[0] + 4 * unit];
  const text = { showarrow: false, yanchor: "bottom", font: { size: 11, color: SOFT } };
  const [across, up] = [["right", "left"], ["up", "down"]].map((ways, at) => ways[+(state.signs[at] < 0)]);
  const second = DIMS > 1 ? `dim${state.view[1] + 1} grows ${up}` : `rows run ${up === "up" ? "down" : "up"}`;
  return {
    shapes: [{ type: "line", x0, x1: x0 + length, y0: y, y1: y, line: { color: SOFT, width: 1.5 } }],
    annotations: [
      { ...text, text: rounded(length), x: x0 + length / 2, y },
      { ...text, text: `dim${state.view[0] + 1} grows to the ${across}, ${second}`, xref: "paper", yref: "paper", x: 1, y: 0 },
    ],
  };
}

/** Where a scene draws each point: Plotly's camera has a perspective of 45 degrees. */
function perspective({ camera, aspectratio, ...scene }, size) {
  const vector = (point) => [point.x, point.y, point.z], dot = (a, b) => a.reduce((sum, part, at) => sum + part * b[at], 0);
  const less = (a, b) => a.map((part, at) => part - b[at]), unit = (a) => a.map((part) => part / Math.hypot(...a));
  const cross = (a, b) => [1, 2, 0].map((at) => a[at] * b[(at + 1) % 3] - a[(at + 1) % 3] * b[at]);
  const eye = vector(camera.eye), ahead = unit(less(vector(camera.center), eye));
  const right = unit(cross(ahead, vector(camera.up))), up = cross(right, ahead), focal = size[1] / 2 / Math.tan(Math.PI / 8);
  const toPixels = (...point) => {
    const inBox = [..."xyz"].map((axis, at) => {
      const [low, high] = scene[`${axis}axis`].range;
      return ((point[at] - low) / (high - low) - 0.5) * aspectratio[axis];
    });
    const ray = less(inBox, eye);
    return [right, up].map((way, at) => size[at] / 2 + (focal * dot(ray, way)) / dot(ray, ahead));
  };
  return { size, toPixels };
}

function solidFigure() {
  // In three dimensions Plotly has no triangles.
  const { symbol, ...plain } = style(), [x, y, z] = DATA.axes, rows = rowsInOrder();
  const trace = points([x, y], rows, { ...plain, opacity: 1, size: Math.min(plain.size * 0.55, 3.5) }, hoverText);
  // One scale on all axes, in a box of a fixed diagonal, so that any shape of data fits the frame.
  const ends = [x, y, z].map((values) => [Math.min(...values), Math.max(...values)]);
  const diagonal = Math.hypot(...ends.map(([low, high]) => high - low)) || 1;
  const spans = ends.map(([low, high]) => Math.max(high - low, diagonal / 100)), [wide, deep, tall] = spans.map((span) => (1.8 * span) / diagonal);
  const [xaxis, yaxis, zaxis] = ends.map(([low, high], at) => ({
    title: { text: `dim${at + 1}`, font: { color: SOFT } },
    range: [-1, 1].map((side) => (low + high + 1.08 * side * spans[at]) / 2),
    gridcolor: BLANK, zeroline: false, showspikes: false, nticks: 6, tickfont: { size: 10, color: SOFT },
  }));
  // A flat cloud is seen from above, since from the side its rows would hide one another.
  const away = mapNode.clientWidth < 500 ? 1.45 : 1, [across, back, high] = tall < deep / 2 ? [0.25, -1, 1.7] : [0.7, -1.6, 0.9];
  const eye = { x: across * away, y: back * away, z: high * away };
  const camera = structuredClone(VIEW.camera) ?? { eye, center: { x: 0, y: 0, z: -0.15 }, up: { x: 0, y: 0, z: 1 } };
  const scene = { xaxis, yaxis, zaxis, aspectmode: "manual", aspectratio: { x: wide, y: deep, z: tall }, camera };
  const view = perspective(scene, [mapNode.clientWidth, mapNode.clientHeight]);
  return {
    data: [{ ...trace, type: "scatter3d", z: pick(z, rows) }],
    layout: { scene: { ...scene, annotations: placeNames(namedRows([x, y, z]), view, 4) }, margin: { l: 0, r: 0, t: 0, b: 0 } },
  };
}

function mapFigure(isSaved) {
  const figure = state.view.length > 2 ? solidFigure() : flatFigure();
  return isSaved && state.coloring ? withLegend(figure, mapNode, state.coloring) : figure;
}

function renameMap() {
  const { scene, annotations, shapes } = mapFigure(false).layout;
  amend(mapNode, scene ? { "scene.annotations": scene.annotations } : { annotations, shapes });
}

function describeMap() {
  showLegend(state.coloring ? legend(state.coloring, state.focus, (focus) => change({ focus })) : []);
  mirrors.forEach((button, axis) => button.setAttribute("aria-pressed", state.signs[axis] < 0));
  byId("mirrors").hidden = state.view.length > 2;
}

function change(changes) {
  Object.assign(state, changes);
  describeMap();
  redrawMap();
}

function changeView(changes) {
  Object.assign(state, changes);
  describeMap();
  resetView();
}

// A long, thin map needs no tall frame.
if (DIMS === 2) {
  const [wide, tall] = DATA.axes.map((axis) => Math.max(...axis) - Math.min(...axis));
  mapNode.style.maxHeight = `max(220px, ${tall / wide} * min(100vw, 1200px) + 90px)`;
}
describeMap();
const redrawMap = show(mapNode, mapFigure), resetView = steer(mapNode, redrawMap, renameMap);
const viewName = (view) => (view.length > 2 ? "3D" : `${view[0] + 1} × ${view[1] + 1}`);
makeSwitch(byId("views"), VIEWS.map(viewName), firstView, (at) => changeView({ view: VIEWS[at] }));
byId("coloring").onchange = ({ target }) => change({ coloring: DATA.colorings[target.value], focus: null });
mirrors.forEach((button, axis) => {
  button.onclick = () => changeView({ signs: state.signs.map((sign, at) => (at === axis ? -sign : sign)) });
});
showCharts();
