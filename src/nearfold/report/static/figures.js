// What every page shares: its data, small elements, and drawing and saving a figure.
// Only this file calls Plotly, so that all words reach it escaped.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const INK = "#1c2530", SOFT = "#56616e", RULE = "#e6e9ed", BLANK = "#c4c9cf";
const FONT = getComputedStyle(document.body).fontFamily;
const CAN_HOVER = matchMedia("(hover: hover)").matches;
// Where a Plotly figure holds words, which it would read as markup.
const WORDS = new Set(["text", "ticktext", "hovertext", "name"]);

const byId = (id) => document.getElementById(id);
const upTo = (count) => Array.from({ length: count }, (_, at) => at);
const pick = (values, rows) => rows.map((row) => values[row]);
const whole = (count) => count.toLocaleString("en");
const rounded = (value) => (value === null ? "none" : String(+value.toPrecision(4)));
const clipped = (text, most) => ([...text].length > most ? [...text].slice(0, most - 1).join("") + "…" : text);

function percent(share) {
  if (share > 0.995 && share < 1) return ">99%";
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** An element. Strings among its children become text, never markup. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

/** `columns` are [heading, cell of a row, whether that is a number]. */
function table(columns, rows) {
  const style = (isNumber) => ({ className: isNumber ? "number" : "" });
  const head = columns.map(([heading, , isNumber]) => element("th", style(isNumber), heading));
  const cells = (row) => columns.map(([, cell, isNumber]) => element("td", style(isNumber), cell(row)));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, head)),
    element("tbody", {}, rows.map((row) => element("tr", {}, cells(row)))),
  );
}

/** Fill `node` with buttons of which one is pressed. */
function makeSwitch(node, names, chosen, choose) {
  const press = (pressed) => buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === pressed));
  const buttons = names.map((name, at) =>
    element("button", { onclick: () => { press(at); choose(at); } }, name),
  );
  press(chosen);
  node.replaceChildren(...buttons);
  node.parentNode.hidden = names.length < 2;
}

/** A copy of part of a figure in which all words are literal, and a new line breaks the line. */
function literal(part, isWords = false) {
  if (typeof part === "string" && isWords) {
    return part.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`).replaceAll("\n", "<br>");
  }
  if (Array.isArray(part)) return part.map((item) => literal(item, isWords));
  if (part === null || typeof part !== "object") return part;
  return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, literal(item, WORDS.has(key))]));
}

const AXIS = {
  automargin: true,
  fixedrange: true,
  gridcolor: RULE,
  zerolinecolor: BLANK,
  ticks: "",
  ticklabelstandoff: 5,
  tickfont: { color: SOFT },
  title: { standoff: 10, font: { size: 12.5, color: SOFT } },
};
const TEMPLATE = {
  layout: {
    font: { family: FONT, size: 12, color: INK },
    paper_bgcolor: "#fff",
    plot_bgcolor: "#fff",
    margin: { l: 8, r: 12, t: 12, b: 8 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", bordercolor: BLANK, align: "left", font: { family: FONT, size: 12.5, color: INK } },
    xaxis: AXIS,
    yaxis: AXIS,
  },
};

/** Keep `node` showing `build()`, at any width. `build(true)` is the figure to save. */
function show(node, build) {
  const styled = ({ data, layout }) => ({
    data: literal(data),
    layout: { template: structuredClone(TEMPLATE), width: node.clientWidth, height: node.clientHeight, ...literal(layout) },
    config: { displayModeBar: false, showTips: false, doubleClick: false },
  });
  let width = node.clientWidth;
  const redraw = () => Plotly.react(node, styled(build(false)));
  new ResizeObserver(() => {
    if (node.clientWidth && node.clientWidth !== width) requestAnimationFrame(redraw);
    width = node.clientWidth;
  }).observe(node);

  for (const button of node.closest("figure").querySelectorAll("[data-format]")) {
    button.onclick = () => {
      const figure = styled(build(true)), { format } = button.dataset;
      const { width, height } = figure.layout, scale = format === "png" ? 3 : 1;
      Plotly.downloadImage(figure, { format, width, height, scale, filename: `nearfold-${node.id}` });
    };
  }
  redraw();
  return redraw;
}

/** Change part of a figure's layout, without drawing its points again. */
function amend(node, layout) {
  Plotly.relayout(node, literal(layout));
}

function showCharts() {
  for (const [id, figure] of Object.entries(DATA.charts)) show(byId(id), () => figure);
}
