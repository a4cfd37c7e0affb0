// Finding the label page's rows: the matches under the search box, and the table of the least sure.
"use strict";

const ROWS_OFFERED = 6, ROWS_LISTED = 10, ROWS_ADDED = 50;
const IN_ORDER = QUERY.least_sure.concat(upTo(DATA.undrawn.ids.length).map((at) => N_DRAWN + at));
let lowerIds = null;

const classCell = (code) => (code === null || code === undefined ? "" : element("span", { className: "named" }, named(code)));
const UNSURE_COLUMNS = LEVELS ? [
  ["Status", statusOf],
  ["Best label", (row) => classCell(ROWS.values[row])],
  ["Runner-up", (row) => classCell(QUERY.runner_up[row])],
  ["Confidence", (row) => percent(ROWS.confidence[row]), true],
  ["Novelty", (row) => ROWS.novelty[row].toFixed(2), true],
] : [
  ["Status", statusOf],
  ["Prediction", (row) => rounded(ROWS.values[row]), true],
  ["Interval", intervalOf, true],
  ["Neighbours' spread", (row) => (row < N_DRAWN ? rounded(QUERY.spread[row]) : ""), true],
  ["Novelty", (row) => ROWS.novelty[row].toFixed(2), true],
];

/** The row of this very name, then those whose names begin with it, then any that mention it. */
function matching(sought) {
  if (!sought) return QUERY.least_sure;
  lowerIds ??= ROWS.ids.map((id) => id.toLowerCase());
  const isClass = (LEVELS ?? []).map(({ name }) => name.toLowerCase().includes(sought)), ranks = [[], [], []];
  const hasAnswer = (row) => ROWS.status[row].includes(sought) || isClass[ROWS.values[row]] || QUERY.groups?.[row] === sought;
  for (const row of IN_ORDER) {
    const at = lowerIds[row].indexOf(sought);
    if (at === 0) ranks[lowerIds[row] === sought ? 0 : 1].push(row);
    else if (at > 0 || hasAnswer(row)) ranks[2].push(row);
  }
  return ranks.flat();
}

function countInWords(shown, found) {
  const count = found ? `${whole(shown)} of ${whole(found)} shown.` : null;
  if (ROWS.ids.length === DATA.n_rows) return count ?? "No row matches.";
  const reach = `${whole(ROWS.ids.length)} of the ${whole(DATA.n_rows)} rows`;
  return count ? `${count} The page holds only ${reach}.` : `No match among the ${reach} that the page has room for. Look in the table of results.`;
}

/** `select` is given the row that the reader chooses. */
function offerSearch(select) {
  const box = byId("search"), offers = byId("matches");
  let found = QUERY.least_sure;
  const choose = (row) => {
    if (offers.contains(document.activeElement)) box.focus();
    offers.hidden = true;
    select(row);
  };
  const list = (count) => {
    const opener = ["Row", (row) => element("button", { className: "link" }, ROWS.ids[row])];
    const rows = found.slice(0, count), listing = table([opener, ...UNSURE_COLUMNS], rows), sought = box.value.trim();
    rows.forEach((row, at) => { listing.tBodies[0].rows[at].onclick = () => choose(row); });
    byId("unsure").replaceChildren(listing);
    byId("listed").textContent = sought ? `Rows that match “${sought}”` : "The least sure rows";
    byId("found").textContent = sought ? countInWords(rows.length, found.length) : `${whole(rows.length)} of ${whole(found.length)} shown.`;
    Object.assign(byId("more"), { hidden: rows.length === found.length, onclick: () => list(count + ROWS_ADDED) });
  };
  const offer = (row) => element("button", { onclick: () => choose(row) },
    element("b", {}, ROWS.ids[row]), LEVELS ? classCell(ROWS.values[row]) : rounded(ROWS.values[row]), statusOf(row));
  const showAll = () => {
    offers.hidden = true;
    byId("listed").focus({ preventScroll: true });
    byId("listed").scrollIntoView();
  };
  box.oninput = () => {
    found = matching(box.value.trim().toLowerCase());
    const first = found.slice(0, ROWS_OFFERED);
    const all = found.length > first.length ? [element("button", { className: "link", onclick: showAll }, "List them all")] : [];
    offers.replaceChildren(...first.map(offer), element("p", { className: "note", role: "status" }, countInWords(first.length, found.length)), ...all);
    offers.hidden = !box.value.trim();
    list(ROWS_LISTED);
  };
  box.parentNode.onkeydown = (event) => {
    const stops = [box, ...offers.querySelectorAll("button")], step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && box.value.trim()) {
      offers.hidden = false;
      stops[stops.indexOf(document.activeElement) + step]?.focus();
    } else if (event.key === "Enter" && event.target === box && box.value.trim() && found.length) {
      choose(found[0]);
    } else if (event.key === "Escape" && !offers.hidden) {
      box.focus();
      offers.hidden = true;
      event.stopPropagation();
    } else return;
    event.preventDefault();
  };
  for (const kind of ["click", "focusin"]) {
    document.addEventListener(kind, ({ target }) => { offers.hidden ||= !box.parentNode.contains(target); });
  }
  list(ROWS_LISTED);
}
