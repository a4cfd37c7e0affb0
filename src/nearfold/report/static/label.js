// The label page's map: the reference, the query among it, and lines from a row to its neighbours.
"use strict";

// This map is for finding rows, not for measuring, so it may stretch to fill its frame.
const MOST_STRETCH = 1.9;
const mapNode = byId("map");
const state = { map: DATA.maps[0], coloring: DATA.colorings[DATA.first_coloring], focus: null, row: null, opener: null };

const KEYS = [
  { name: "reference", style: "pale", color: SOFT, size: 6, opacity: 0.35 },
  { name: "query", style: "", color: SOFT },
  ...(QUERY.status.includes("ambiguous") ? [{ name: "ambiguous", style: "open", color: SOFT, symbol: "circle-open" }] : []),
  ...(QUERY.status.includes("novel") ? [{ name: "novel", style: "cross", color: "#111", symbol: "x" }] : []),
];

// A map on the query's own coordinates has no reference.
const hasReference = () => state.map.reference[0].length > 0;
const keys = () => KEYS.slice(hasReference() ? 0 : 1);
const isOnMap = (row) => row !== null && row < N_DRAWN;
const placeOf = (axes, row) => ({ x: axes[0][row], y: axes[1][row] });
const votersOf = (row) => (hasReference() ? QUERY.voters[row] : []);

/** The colouring in use, for the reference's or the query's rows. A level looks up their ancestors. */
function coloringOf(side) {
  const { field, of_finest: ancestors } = state.coloring;
  return { ...state.coloring, values: ancestors ? pick(ancestors, side.values) : side[field] };
}

function hoverText(row) {
  if (!LEVELS) return `${QUERY.ids[row]}\nprediction ${rounded(QUERY.values[row])} (${QUERY.status[row]})\ninterval ${intervalOf(row)}`;
  const answer = `${LEVELS[QUERY.values[row]].name} (${QUERY.status[row]})`;
  return `${QUERY.ids[row]}\n${answer}\nconfidence ${percent(QUERY.confidence[row])}, novelty ${QUERY.novelty[row].toFixed(2)}`;
}

function traces() {
  const { focus, map } = state, known = coloringOf(REFERENCE), coloring = coloringOf(QUERY);
  const size = pointSize(N_DRAWN) + (mapNode.clientWidth < 500 ? 0 : 1.5);
  const backdrop = focusLast(upTo(hasReference() ? REFERENCE.n_drawn : 0), known, focus);
  const pale = coloring.field === "values" ? marker(known, backdrop, focus) : { color: BLANK };
  const layer = (isInLayer, restyle) => {
    const rows = upTo(N_DRAWN).filter(isInLayer), plain = { ...marker(coloring, rows, focus, 1), size, line: { color: "#fff", width: 0.6 } };
    return points(map.query, rows, { ...plain, ...restyle(plain) }, hoverText);
  };
  const layers = (isShown, cross) => [
    ["ok", () => ({})],
    ["ambiguous", ({ symbol }) => ({ symbol: symbol?.map((shape) => `${shape}-open`) ?? "circle-open", line: { width: 1.6 } })],
    ["novel", () => ({ symbol: "x", size: size + 0.5, ...(coloring.levels ? { color: cross } : {}) })],
  ].map(([status, restyle]) => layer((row) => QUERY.status[row] === status && isShown(row), restyle));
  const behind = points(map.reference, backdrop, { ...pale, opacity: focus === null ? 0.3 : 0.7, size: pointSize(backdrop.length) });
  if (focus === null) return [behind, ...layers(() => true, "#111")];
  // The class that is singled out goes over all the rest, its reference rows too.
  const isInFocus = (row) => coloring.values[row] === focus && QUERY.status[row] !== "novel";
  return [...layers((row) => !isInFocus(row), BLANK), behind, ...layers(isInFocus)];
}

/** Those of the level in use, or of the first one. With a class singled out, only its own. */
function classNames(view) {
  if (!LEVELS) return [];
  const { row, map, focus } = state, level = state.coloring.levels ? DATA.colorings.indexOf(state.coloring) : DATA.first_coloring;
  const places = map.names[level].filter(([, code]) => focus === null || code === focus).map(([text, , x, y]) => ({ text, x, y }));
  // Places with no text keep the names off the chosen row and its neighbours.
  const spots = isOnMap(row) ? [placeOf(map.query, row), ...votersOf(row).map((voter) => placeOf(map.reference, voter))] : [];
  return placeNames([...places, ...spots.map((spot) => ({ text: "", ...spot }))], view, 3, { weight: 600, bgcolor: "rgba(255,255,255,0.8)" });
}

/** Shapes, not traces, so that a click does not draw thousands of points again. */
function links() {
  const { row, map } = state;
  if (!isOnMap(row)) return [];
  const [x0, y0] = map.query.map((axis) => axis[row]);
  const { levels, values } = coloringOf(REFERENCE);
  const ends = votersOf(row).map((voter) => [map.reference[0][voter], map.reference[1][voter], levels?.[values[voter]].color ?? SOFT]);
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

function currentView() {
  const { reference, query } = state.map;
  return frame(mapNode, [0, 1].map((axis) => reference[axis].concat(query[axis])), 20, MOST_STRETCH);
}

const overlays = () => ({ annotations: classNames(currentView()), shapes: links() });

function mapFigure(isSaved) {
  const figure = { data: traces(), layout: { ...currentView().layout, ...overlays() } };
  return isSaved ? withLegend(figure, mapNode, coloringOf(QUERY), keys().map(({ style, ...key }) => key)) : figure;
}

function describeMap() {
  const others = keys().map((key) => element("span", { className: "key" }, swatch({}, key.style), key.name));
  showLegend([...legend(state.coloring, state.focus, (focus) => change({ focus })), ...others]);
  byId("map-note").textContent = state.map.note;
}

function change(changes) {
  Object.assign(state, changes);
  describeMap();
  redrawMap();
}

/** Explain a row, or with null none. The keyboard goes to the explanation, and later back. */
function select(row) {
  const why = byId("why");
  if (!why.contains(document.activeElement)) state.opener = document.activeElement;
  state.row = row;
  byId("overview").hidden = row !== null;
  why.hidden = row === null;
  why.replaceChildren(...(row === null ? [] : explanation(row, () => select(null))));
  why.scrollTop = 0;
  const isInView = ([low, high], axis) => low < state.map.query[axis][row] && state.map.query[axis][row] < high;
  if (isOnMap(row) && VIEW.ranges && !VIEW.ranges.every(isInView)) resetView();
  else amend(mapNode, overlays());
  if (row === null) return (state.opener.isConnected && state.opener !== document.body ? state.opener : mapNode).focus();
  why.querySelector("h3").focus({ preventScroll: true });
  if (mapNode.getBoundingClientRect().top < 0) mapNode.closest(".stage").scrollIntoView({ block: "start" });
  // On a phone the panel is below the map.
  why.querySelector(".note").scrollIntoView({ block: "nearest" });
}

describeMap();
const redrawMap = show(mapNode, mapFigure), resetView = steer(mapNode, redrawMap, () => amend(mapNode, overlays()));
const names = (choices) => choices.map((choice) => choice.name);
makeSwitch(byId("maps"), names(DATA.maps), 0, (at) => {
  state.map = DATA.maps[at];
  describeMap();
  resetView();
});
makeSwitch(byId("colorings"), names(DATA.colorings), DATA.first_coloring, (at) => change({ coloring: DATA.colorings[at], focus: null }));
mapNode.on("plotly_click", ({ points: [point] }) => select(point.customdata));
document.addEventListener("keydown", ({ key }) => { if (key === "Escape" && state.row !== null) select(null); });
mapNode.on("plotly_hover", () => mapNode.classList.add("pointing"));
mapNode.on("plotly_unhover", () => mapNode.classList.remove("pointing"));
byId("least-sure").onclick = () => select(QUERY.least_sure[0]);
offerSearch(select);
showCharts();
