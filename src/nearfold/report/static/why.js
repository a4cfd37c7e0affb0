// The words of the label page: why one row got its answer.
"use strict";

const { query: QUERY, reference: REFERENCE, levels: LEVELS } = DATA;
const N_DRAWN = QUERY.ids.length, STATUSES = ["ok", "ambiguous", "novel"];

// The answers of the rows that are drawn, and then of those that can only be looked up.
const joined = (field, read = (value) => value) => QUERY[field]?.concat(DATA.undrawn[field]?.map(read) ?? []);
const ROWS = {
  ...Object.fromEntries(["ids", "values", "lower", "upper"].map((field) => [field, joined(field)])),
  ...Object.fromEntries(["confidence", "novelty"].map((field) => [field, joined(field, (hundredths) => hundredths / 100)])),
  status: joined("status", (code) => STATUSES[code]),
};

const named = (code) => [swatch(LEVELS[code]), LEVELS[code].name];
const statusOf = (row) => element("span", { className: `status ${ROWS.status[row]}` }, ROWS.status[row]);
const intervalOf = (row) => (ROWS.lower[row] === null ? "unbounded" : `${rounded(ROWS.lower[row])} to ${rounded(ROWS.upper[row])}`);

function voteBars(votes) {
  return element("div", { className: "bars" }, votes.flatMap(([code, share]) => {
    const bar = element("i", {});
    Object.assign(bar.style, { width: `${100 * share}%`, background: LEVELS[code].color });
    return [element("span", {}, named(code)), element("span", {}, bar), element("span", {}, percent(share))];
  }));
}

function classInWords(row) {
  const best = LEVELS[ROWS.values[row]].name, isNovel = ROWS.status[row] === "novel", group = QUERY.groups[row];
  const sureness = `confidence ${percent(ROWS.confidence[row])} and novelty ${ROWS.novelty[row].toFixed(2)}.`;
  const novel = `Like none of the classes${group ? `, and in the group ${group}` : ""}. The nearest is ${best}, with ${sureness}`;
  return [
    element("p", { className: "answer" }, isNovel ? "unassigned" : best, " ", statusOf(row)),
    element("p", { className: "note" }, isNovel ? novel : `Labelled with ${sureness}`),
  ];
}

function reasonsForClass(row) {
  const best = LEVELS[ROWS.values[row]].name, rival = LEVELS[QUERY.runner_up[row]]?.name;
  const features = QUERY.features[row].map((words) => element("span", { className: "chip" }, words));
  const remarks = [
    DATA.is_balanced && QUERY.votes[row].length > 1 && (DATA.is_kriged ? "A small class wins with a small share." : "Rows of a small class count for more."),
    QUERY.votes[row][0][1] > ROWS.confidence[row] + 0.15 && "Confidence is lower: it goes by how often such a vote was right.",
  ];
  return [
    element("h4", {}, "The vote"),
    voteBars(QUERY.votes[row]),
    element("p", { className: "note" }, remarks.filter(Boolean).join(" ")),
    ...(features.length ? [element("h4", {}, "The features"), element("p", { className: "note" }, `Why ${best} rather than ${rival}:`), element("p", { id: "features" }, features)] : []),
  ];
}

function numberInWords(row) {
  return [
    element("p", { className: "answer" }, rounded(ROWS.values[row]), " ", statusOf(row)),
    element("p", { className: "note" }, `The mean of its neighbours' values, weighted by their shares. Its interval is ${intervalOf(row)}, and its novelty ${ROWS.novelty[row].toFixed(2)}.`),
    element("p", { className: "note" }, ROWS.status[row] === "novel" ? "It is like no row of the reference, so the truth may lie far outside that interval." : ""),
  ];
}

function neighboursOf(row) {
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
    element("h4", {}, heading),
    neighbours,
    element("p", { className: "note" }, DATA.is_kriged ? "A negative share follows the slope from that row, past nearer ones." : ""),
  ];
}

/** The contents of the panel for a query row. */
function explanation(row, close) {
  const undrawn = "This row is not drawn, so the page lacks its neighbours. --explain, or Reference.explain, gives them for every row.";
  return [
    element("div", { className: "heading" }, element("h3", { tabIndex: -1 }, `Row ${ROWS.ids[row]}`), element("button", { className: "link", onclick: close }, "Close")),
    ...(LEVELS ? classInWords(row) : numberInWords(row)),
    ...(row < N_DRAWN ? [...(LEVELS ? reasonsForClass(row) : []), ...neighboursOf(row)] : [element("p", { className: "warning" }, undrawn)]),
  ];
}
