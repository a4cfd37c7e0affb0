// The label page's map: the reference, the query among it, and lines from a row to its neighbours.
"use strict";

// This map is for finding rows, not for measuring, so it may stretch to fill its frame.
const MOST_CLASSES_NAMED = 30, MOST_STRETCH = 1.9;
const mapNode = byId("map");
const state = { map: DATA.maps[0], coloring: DATA.colorings[0], focus: null, row: null, views: 0 };

const KEYS = [
  { name: "reference", style: "pale", color: SOFT, size: 6, opacity: 0.35 },
  { name: "query", style: "", color: SOFT },
  ...(QUERY.status.includes("ambiguous") ? [{ name: "ambiguous", style: "open", color: SOFT, symbol: "circle-open" }] : []),
  ...(QUERY.status.includes("novel") ? [{ name: "novel", style: "cross", color: "#111", symbol: "x" }] : []),
];

const queryColoring = () => ({ ...state.coloring, values: QUERY[state.coloring.field], levels: state.coloring.range ? null : LEVELS });

function hoverText(row) {
  if (!LEVELS) return `${QUERY.ids[row]}\nprediction ${rounded(QUERY.values[row])} (${QUERY.status[row]})\ninterval ${intervalOf(row)}`;
  const answer = `${LEVELS[QUERY.values[row]].name} (${QUERY.status[row]})`;
  return `${QUERY.ids[row]}\n${answer}\nconfidence ${percent(QUERY.confidence[row])}, novelty ${QUERY.novelty[row].toFixed(2)}`;
}

function traces() {
  const coloring = queryColoring(), backdrop = upTo(REFERENCE.n_drawn);
  const size = pointSize(QUERY.ids.length) + (mapNode.clientWidth < 500 ? 0 : 1.5);
  const pale = coloring.field === "values"
    ? marker({ ...coloring, values: REFERENCE.values }, backdrop, state.focus, 0.3)
    : { color: BLANK, opacity: 0.45 };
  const layer = (status, restyle) => {
    const rows = upTo(QUERY.ids.length).filter((row) => QUERY.status[row] === status);
    const plain = { ...marker(coloring, rows, state.focus, 1), size, line: { color: "#fff", width: 0.6 } };
    return points(state.map.query, rows, { ...plain, ...restyle(plain) }, hoverText);
  };
  return [
    points(state.map.reference, backdrop, { ...pale, size: pointSize(backdrop.length) }),
    layer("ok", () => ({})),
    layer("ambiguous", ({ symbol }) => ({ symbol: symbol?.map((shape) => `${shape}-open`) ?? "circle-open", line: { width: 1.6 } })),
    layer("novel", () => ({ symbol: "x", size: size + 0.5, ...(coloring.levels ? { color: "#111" } : {}) })),
  ];
}

/** Each class's name, by the median of its rows. */
function classNames(view) {
  if (!LEVELS || LEVELS.length > MOST_CLASSES_NAMED) return [];
  const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
  const places = LEVELS.map(({ name }, code) => {
    const rows = upTo(REFERENCE.n_drawn).filter((row) => REFERENCE.values[row] === code);
    const [x, y] = state.map.reference.map((axis) => median(pick(axis, rows)));
    return { text: name, x, y };
  });
  // Places with no text keep the names off the chosen row and its neighbours.
  const spot = ([x, y], row) => ({ text: "", x: x[row], y: y[row] });
  const { row, map } = state;
  if (row !== null) places.push(spot(map.query, row), ...QUERY.voters[row].map((voter) => spot(map.reference, voter)));
  return placeNames(places, view, 9, { weight: 600, bgcolor: "rgba(255,255,255,0.9)", bordercolor: BLANK, borderpad: 2 }).filter(({ text }) => text);
}

/** Shapes, not traces, so that a click does not draw thousands of points again. */
function links() {
  const { row, map } = state;
  if (row === null) return [];
  const [x0, y0] = map.query.map((axis) => axis[row]);
  const ends = QUERY.voters[row].map((voter) => [map.reference[0][voter], map.reference[1][voter], LEVELS?.[REFERENCE.values[voter]].color ?? SOFT]);
  const ring = (xanchor, yanchor, radius, fillcolor, width) => ({
    type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor, yanchor, fillcolor,
    x0: -radius, x1: radius, y0: -radius, y1: radius, line: { color: INK, width },
  });
  return [
    { type: "rect", xref: "paper", yref: "paper", x0: 0, x1: 1, y0: 0, y1: 1, fillcolor: "rgba(255,255,255,0.3)", line: { width: 0 } },
    ...ends.map(([x1, y1]) => ({ type: "line", x0, y0, x1, y1, line: { color: INK, width: 0.8 } })),
    ...ends.map(([x, y, color]) => ring(x, y, 4, color, 1)),
    ring(x0, y0, 7, "#fff", 2.5),
  ];
}

function wholeView() {
  const { reference, query } = state.map;
  return frame(mapNode, [0, 1].map((axis) => reference[axis].concat(query[axis])), 20, MOST_STRETCH);
}

function mapFigure(isSaved) {
  const view = wholeView();
  const layout = { ...view.layout, annotations: classNames(view), shapes: links(), uirevision: `view ${state.views}` };
  if (!isSaved) return { data: traces(), layout };
  return withLegend({ data: traces(), layout: asViewed(layout, mapNode) }, mapNode, queryColoring(), KEYS.map(({ style, ...key }) => key));
}

function describeMap() {
  const keys = KEYS.map((key) => element("span", { className: "key" }, swatch({}, key.style), key.name));
  byId("legend").replaceChildren(...legend(queryColoring(), state.focus, (focus) => change({ focus })), ...keys);
  byId("map-note").textContent = state.map.note;
}

function change(changes) {
  Object.assign(state, changes);
  describeMap();
  redrawMap();
}

function select(row) {
  state.row = row;
  byId("overview").hidden = row !== null;
  byId("why").hidden = row === null;
  byId("why").replaceChildren(...(row === null ? [] : explanation(row, () => select(null))));
  byId("why").scrollTop = 0;
  amend(mapNode, { shapes: links(), annotations: classNames(wholeView()) });
}

describeMap();
const redrawMap = show(mapNode, mapFigure);
const names = (choices) => choices.map((choice) => choice.name);
makeSwitch(byId("maps"), names(DATA.maps), 0, (at) => {
  byId("unzoom").hidden = true;
  change({ map: DATA.maps[at], views: state.views + 1 });
});
makeSwitch(byId("colorings"), names(DATA.colorings), 0, (at) => change({ coloring: DATA.colorings[at], focus: null }));
offerUnzoom(mapNode, () => change({ views: state.views + 1 }));
mapNode.on("plotly_click", ({ points: [point] }) => {
  select(point.customdata);
  // On a phone the panel is below the map.
  byId("why").querySelector(".note").scrollIntoView({ block: "nearest", behavior: "smooth" });
});
mapNode.on("plotly_hover", () => mapNode.classList.add("pointing"));
mapNode.on("plotly_unhover", () => mapNode.classList.remove("pointing"));
byId("least-sure").onclick = () => select(QUERY.least_sure[0]);
listUnsure((row) => {
  select(row);
  mapNode.closest(".stage").scrollIntoView({ block: "start" });
});
showCharts();
