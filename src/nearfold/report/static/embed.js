// The embed page's map, flat or in three dimensions.
"use strict";

const MOST_ROWS_NAMED = 60;
const mapNode = byId("map"), ROWS = upTo(DATA.ids.length), DIMS = DATA.axes.length;
const HAS_WEBGL = DIMS > 2 && element("canvas", {}).getContext("webgl") !== null;
const VIEWS = [
  ...(HAS_WEBGL ? [[0, 1, 2]] : []),
  ...[[0, 1], [0, 2], [1, 2], [2, 3], [4, 5]].filter(([, last]) => last < Math.max(DIMS, 2)),
];
const firstView = HAS_WEBGL && DIMS > 3 ? 1 : 0;
const state = { view: VIEWS[firstView], coloring: DATA.colorings[DATA.first_coloring], focus: null, signs: [1, 1], views: 0 };

function hoverText(row) {
  const { coloring } = state;
  return coloring ? `${DATA.ids[row]}\n${coloring.name}: ${valueInWords(coloring, row)}` : DATA.ids[row];
}

function style() {
  const colors = state.coloring ? marker(state.coloring, ROWS, state.focus, 0.85) : { color: DATA.plain_color, opacity: 0.85 };
  return { ...colors, size: pointSize(ROWS.length) + (mapNode.clientWidth < 500 ? -1 : 0.5) };
}

function flatFigure() {
  const isNamed = ROWS.length <= MOST_ROWS_NAMED;
  const x = DATA.axes[state.view[0]].map((value) => state.signs[0] * value);
  // One dimension is drawn against the order of the rows, which spreads them out.
  const span = Math.max(...x) - Math.min(...x) || 1;
  const y = (DATA.axes[state.view[1]] ?? ROWS.map((row) => (-0.4 * span * row) / ROWS.length)).map((value) => state.signs[1] * value);
  const view = frame(mapNode, [x, y], isNamed ? 26 : 14);
  const places = isNamed ? ROWS.map((row) => ({ text: DATA.ids[row], x: x[row], y: y[row] })) : [];
  return {
    data: [points([x, y], ROWS, style(), hoverText)],
    layout: { ...view.layout, annotations: [...placeNames(places, view, 5), ...scaleBar(view).annotations], shapes: scaleBar(view).shapes },
  };
}

/** A bar of a round length, and the axes' names, in the lower left corner. */
function scaleBar({ unit, layout }) {
  const power = 10 ** Math.floor(Math.log10(110 * unit));
  const length = power * [5, 2, 1].find((step) => step * power <= 110 * unit);
  const [x0, y] = [layout.xaxis.range[0] + 6 * unit, layout.yaxis.range[0] + 4 * unit];
  const text = { showarrow: false, yanchor: "bottom", font: { size: 11, color: SOFT } };
  const up = DIMS > 1 ? `dim${state.view[1] + 1} up` : "rows in order";
  return {
    shapes: [{ type: "line", x0, x1: x0 + length, y0: y, y1: y, line: { color: SOFT, width: 1.5 } }],
    annotations: [
      { ...text, text: rounded(length), x: x0 + length / 2, y },
      { ...text, text: `dim${state.view[0] + 1} across, ${up}`, xref: "paper", yref: "paper", x: 1, y: 0 },
    ],
  };
}

function solidFigure() {
  // In three dimensions Plotly has neither triangles nor an opacity for each point.
  const { symbol, ...plain } = style(), [x, y, z] = DATA.axes;
  const faded = (row) => (state.coloring.values[row] === state.focus ? plain.color[row] : RULE);
  const color = state.focus === null ? plain.color : ROWS.map(faded);
  const trace = points([x, y], ROWS, { ...plain, color, opacity: 1, size: plain.size * 0.55 }, hoverText);
  const axis = (at) => ({ title: { text: `dim${at}`, font: { color: SOFT } }, gridcolor: BLANK, zeroline: false, showspikes: false, nticks: 6, tickfont: { size: 10, color: SOFT } });
  // One scale on all axes, in a box of a fixed diagonal, so that any shape of data fits the frame.
  const spans = [x, y, z].map((values) => Math.max(...values) - Math.min(...values));
  const diagonal = Math.hypot(...spans) || 1, [wide, deep, tall] = spans.map((span) => Math.max((1.8 * span) / diagonal, 0.01));
  const away = mapNode.clientWidth < 500 ? 1.5 : 1;
  const camera = { eye: { x: 0.7 * away, y: -1.6 * away, z: 0.9 * away }, center: { x: 0, y: 0, z: -0.15 } };
  return {
    data: [{ ...trace, type: "scatter3d", z, ...(ROWS.length <= MOST_ROWS_NAMED ? { mode: "markers+text", text: DATA.ids } : {}) }],
    layout: { scene: { xaxis: axis(1), yaxis: axis(2), zaxis: axis(3), aspectmode: "manual", aspectratio: { x: wide, y: deep, z: tall }, camera }, margin: { l: 4, r: 4, t: 4, b: 4 } },
  };
}

function mapFigure(isSaved) {
  const { data, layout } = state.view.length > 2 ? solidFigure() : flatFigure();
  if (!isSaved) return { data, layout: { ...layout, uirevision: `view ${state.views}` } };
  const figure = { data, layout: asViewed(layout, mapNode) };
  return state.coloring ? withLegend(figure, mapNode, state.coloring) : figure;
}

function describeMap() {
  byId("legend").replaceChildren(...(state.coloring ? legend(state.coloring, state.focus, (focus) => change({ focus })) : []));
  byId("mirrors").hidden = state.view.length > 2;
}

function change(changes) {
  Object.assign(state, changes);
  describeMap();
  redrawMap();
}

function changeView(changes) {
  byId("unzoom").hidden = true;
  change({ ...changes, views: state.views + 1 });
}

// A long, thin map needs no tall frame.
if (DIMS === 2) {
  const [wide, tall] = DATA.axes.map((axis) => Math.max(...axis) - Math.min(...axis));
  mapNode.style.maxHeight = `max(220px, ${tall / wide} * min(100vw, 1200px) + 90px)`;
}
describeMap();
const redrawMap = show(mapNode, mapFigure);
const viewName = (view) => (view.length > 2 ? "3D" : `${view[0] + 1} × ${view[1] + 1}`);
makeSwitch(byId("views"), VIEWS.map(viewName), firstView, (at) => changeView({ view: VIEWS[at] }));
byId("coloring").onchange = ({ target }) => change({ coloring: DATA.colorings[target.value], focus: null });
byId("mirrors").querySelectorAll("button").forEach((button, axis) => {
  button.onclick = () => changeView({ signs: state.signs.map((sign, at) => (at === axis ? -sign : sign)) });
});
offerUnzoom(mapNode, () => changeView({}));
showCharts();
