// The words of the label page: why one row got its answer, and the table of the least sure rows.
"use strict";

const { query: QUERY, reference: REFERENCE, levels: LEVELS } = DATA;
const ROWS_LISTED = 10, ROWS_ADDED = 50;

const named = (code) => [swatch(LEVELS[code]), LEVELS[code].name];
const statusOf = (row) => element("span", { className: `status ${QUERY.status[row]}` }, QUERY.status[row]);
const intervalOf = (row) => (QUERY.lower[row] === null ? "unbounded" : `${rounded(QUERY.lower[row])} to ${rounded(QUERY.upper[row])}`);

function voteBars(votes) {
  return element("div", { className: "bars" }, votes.flatMap(([code, share]) => {
    const bar = element("i", {});
    Object.assign(bar.style, { width: `${100 * share}%`, background: LEVELS[code].color });
    return [element("span", {}, named(code)), element("span", {}, bar), element("span", {}, percent(share))];
  }));
}

function reasonsForClass(row) {
  const best = LEVELS[QUERY.values[row]].name, rival = LEVELS[QUERY.runner_up[row]]?.name;
  const isNovel = QUERY.status[row] === "novel";
  const sureness = `confidence ${percent(QUERY.confidence[row])} and novelty ${QUERY.novelty[row].toFixed(2)}.`;
  const features = QUERY.features[row].map((words) => element("span", { className: "chip" }, words));
  const remarks = [
    DATA.is_balanced && QUERY.votes[row].length > 1 && (DATA.is_kriged ? "A small class wins with a small share." : "Rows of a small class count for more."),
    QUERY.votes[row][0][1] > QUERY.confidence[row] + 0.15 && "Confidence is lower: it goes by how often such a vote was right.",
  ];
  return [
    element("p", { className: "answer" }, isNovel ? "unassigned" : best, " ", statusOf(row)),
    element("p", { className: "note" }, isNovel ? `Like none of the classes. The nearest is ${best}, with ${sureness}` : `Labelled with ${sureness}`),
    element("h4", {}, "The vote"),
    voteBars(QUERY.votes[row]),
    element("p", { className: "note" }, remarks.filter(Boolean).join(" ")),
    ...(features.length ? [element("h4", {}, "The features"), element("p", { className: "note" }, `Why ${best} rather than ${rival}:`), element("p", { id: "features" }, features)] : []),
  ];
}

function reasonsForNumber(row) {
  return [
    element("p", { className: "answer" }, rounded(QUERY.values[row]), " ", statusOf(row)),
    element("p", { className: "note" }, `The mean of its neighbours' values, weighted by their shares. Its interval is ${intervalOf(row)}, and its novelty ${QUERY.novelty[row].toFixed(2)}.`),
    element("p", { className: "note" }, QUERY.status[row] === "novel" ? "It is like no row of the reference, so the truth may lie far outside that interval." : ""),
  ];
}

/** The contents of the panel for a query row. */
function explanation(row, close) {
  const voters = QUERY.voters[row], count = QUERY.n_voters[row];
  const answer = (at) => (LEVELS ? named(REFERENCE.values[voters[at]]) : rounded(REFERENCE.values[voters[at]]));
  const neighbours = table([
    ["Row", (at) => REFERENCE.ids[voters[at]]],
    [LEVELS ? "Label" : "Value", answer, !LEVELS],
    ["Distance", (at) => String(QUERY.distances[row][at]), true],
    ["Share", (at) => percent(QUERY.shares[row][at]), true],
  ], upTo(voters.length));
  neighbours.id = "neighbours";
  const heading = count > voters.length ? `The first ${voters.length} of ${whole(count)} neighbours` : count > 1 ? `Its ${count} neighbours` : "Its neighbour";
  return [
    element("div", { className: "heading" }, element("h3", {}, `Row ${QUERY.ids[row]}`), element("button", { className: "link", onclick: close }, "Close")),
    ...(LEVELS ? reasonsForClass(row) : reasonsForNumber(row)),
    element("h4", {}, heading),
    neighbours,
    element("p", { className: "note" }, DATA.is_kriged ? "A negative share follows the slope from that row, past nearer ones." : ""),
  ];
}

const UNSURE_COLUMNS = LEVELS ? [
  ["Status", statusOf],
  ["Best label", (row) => element("span", { className: "named" }, named(QUERY.values[row]))],
  ["Runner-up", (row) => (QUERY.runner_up[row] === null ? "" : element("span", { className: "named" }, named(QUERY.runner_up[row])))],
  ["Confidence", (row) => percent(QUERY.confidence[row]), true],
  ["Novelty", (row) => QUERY.novelty[row].toFixed(2), true],
] : [
  ["Status", statusOf],
  ["Prediction", (row) => rounded(QUERY.values[row]), true],
  ["Interval", intervalOf, true],
  ["Neighbours' spread", (row) => rounded(QUERY.spread[row]), true],
  ["Novelty", (row) => QUERY.novelty[row].toFixed(2), true],
];

/** List the query's rows, least sure first, as the search box narrows them. */
function listUnsure(select) {
  const words = (row) => [QUERY.ids[row], QUERY.status[row], ...(LEVELS ? [LEVELS[QUERY.values[row]].name, LEVELS[QUERY.runner_up[row]]?.name] : [])];
  const opener = ["Row", (row) => element("button", { className: "link" }, QUERY.ids[row])];
  const list = (count) => {
    const sought = byId("search").value.trim().toLowerCase();
    const found = QUERY.least_sure.filter((row) => words(row).join("\n").toLowerCase().includes(sought));
    const rows = found.slice(0, count), listing = table([opener, ...UNSURE_COLUMNS], rows);
    rows.forEach((row, at) => { listing.tBodies[0].rows[at].onclick = () => select(row); });
    byId("unsure").replaceChildren(listing);
    byId("found").textContent = found.length ? `${whole(rows.length)} of ${whole(found.length)} shown.` : "No row matches.";
    Object.assign(byId("more"), { hidden: rows.length === found.length, onclick: () => list(count + ROWS_ADDED) });
  };
  byId("search").oninput = () => list(ROWS_LISTED);
  list(ROWS_LISTED);
}
