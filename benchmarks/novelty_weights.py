"""Fits the weights in `labelling/cells/novelty.py`, and scores each study without its own cells.

Usage: python -m benchmarks.novelty_weights [SIGNS.pkl]. The file keeps the signs between runs.
With the word `adaptation` in its place, it compares the settings for adapting.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks import studies
from benchmarks.studies import LABEL, by_lineage, read, sample
from nearfold import Reference
from nearfold.labelling.cells import adaptation
from nearfold.labelling.cells import novelty as rules
from nearfold.labelling.cells.markers import SIGNS

# Thresholds are set so that these shares of the hard pairs' known cells are novel, and suspect.
KNOWN_CALLED_NOVEL, KNOWN_SUSPECTED = 0.025, 0.15
# By whether a query is whole or of one type, and then by whether it is foreign.
QUERY_WEIGHTS = {(True, False): 1, (True, True): 1, (False, False): 0.5, (False, True): 0.3}
# A crossing that shares fewer genes than this is seldom met, and has less say.
FEW_GENES, ITS_WEIGHT = 100, 0.3


def signs_of(reference, query, is_left_out=False, **facts):
    """A row for each cell: its signs alone and beside its peers, the query's, and the truth."""
    ready, source = reference._query(query, True, {})
    model, plain, values = ready.model, ready.plain, ready.gather(source.first).values
    cells, (step,) = model.projection.prepare(values), model.projection.steps
    winners = plain.voters.evidence(plain.transform(values)).votes.argmax(axis=1)
    columns = dict(zip((f"alone {x}" for x in SIGNS), plain.signs(cells, winners).T, strict=True))
    truth, classes = query.obs[LABEL].to_numpy(), model.head.classes
    if hasattr(step, "assess"):
        placed, signs = step.assess(cells)
        evidence = model.voters.evidence(placed)
        logits = np.einsum("s,src->rc", model.head.weights, model.head._signs(evidence))
        best = evidence.votes.argmax(axis=1)
        leads = np.sort(logits - logits[np.arange(len(best)), best, None], axis=1)[:, ::-1]
        leads = np.pad(leads, ((0, 0), (0, 8)), constant_values=-1e3)[:, :8]
        columns |= {f"lead {at}": each for at, each in enumerate(leads.T)}
        columns |= dict(zip(rules.CELL_SIGNS, signs.T, strict=True))
        columns |= dict(zip((f"query {x}" for x in rules.QUERY_SIGNS), step.overall, strict=True))
        columns |= {"right": classes[best] == truth}
    table = pd.DataFrame(columns).assign(new=is_left_out, **facts)
    # A type that the reference never had may be a relabelled one that it has.
    return table[np.isin(truth, classes) | is_left_out]


def gather():
    tables = []
    for listing in ("pairs", "hard"):
        for name, files in studies.pairs(listing).items():
            atlas, query = sample(read(files[0]), 4_000), sample(read(files[1]), 2_000)
            whole = Reference().fit(atlas, label=LABEL)
            if not whole.model.adapts:
                continue
            facts = {"pair": name, "study": studies.study_of(files[0]), "hard": listing == "hard"}
            tables.append(signs_of(whole, query, kind="whole", type="", **facts))
            merged, asked = by_lineage(atlas), by_lineage(query)
            # The lineages are not made for the names of types in panels of proteins.
            is_coarse = name != "citeseq" and merged.obs[LABEL].nunique() > 1
            if is_coarse:
                coarse = Reference().fit(merged, label=LABEL)
                tables.append(signs_of(coarse, asked, kind="coarse", type="", **facts))
            for at, kind in enumerate(studies.types_to_leave_out(atlas, query)):
                is_kept, is_new = atlas.obs[LABEL] != kind, query.obs[LABEL].to_numpy() == kind
                rest, its = Reference().fit(atlas[is_kept], label=LABEL), facts | {"type": kind}
                tables.append(signs_of(rest, query, is_new, kind="left out", **its))
                if at < 4:
                    tables.append(signs_of(whole, query[is_new], kind="one type", **its))
                if is_coarse and asked.obs[LABEL][is_new].isin(merged.obs[LABEL][is_kept]).all():
                    rest = Reference().fit(merged[is_kept], label=LABEL)
                    tables.append(signs_of(rest, asked, is_new, kind="sibling", **its))
    fitted = {}
    for ours, theirs in studies.other_tissues():
        if ours not in fitted:
            fitted[ours] = Reference().fit(sample(read(ours), 3_000), label=LABEL)
        facts = {"pair": f"{ours} to {theirs}", "study": studies.study_of(ours), "hard": False}
        query = sample(read(theirs), 500)
        tables.append(signs_of(fitted[ours], query, True, kind="other tissue", type="", **facts))
    return pd.concat(tables, ignore_index=True)


def cross():
    """A row for each query of every crossing, whole and a type at a time: its signs and truth."""
    rows, rng, apart = [], np.random.default_rng(0), set(studies.other_tissues())
    for ours, others in pd.DataFrame(studies.crossings(25)).groupby(0)[1]:
        reference = Reference().fit(atlas := sample(read(ours), 3_000), label=LABEL)
        for theirs in others:
            cells, sizes = read(theirs), read(theirs).obs[LABEL].value_counts()
            count = 1 if studies.is_foreign(atlas, cells) else 3
            kinds = rng.permutation(sizes.index[sizes >= 30])[:count]
            for part in (cells, *(cells[cells.obs[LABEL] == kind] for kind in kinds)):
                is_new = studies.is_foreign(atlas, query := sample(part, 700))
                is_new = (part is cells and (ours, theirs) in apart) or is_new
                ready = reference._query(query, True, {})[0]
                if is_new is not None and hasattr(
                    step := ready.model.projection.steps[0], "overall"
                ):
                    facts = {"new": is_new, "whole": part is cells, "pair": f"{ours} to {theirs}"}
                    facts |= {"study": studies.study_of(ours), "other": studies.study_of(theirs)}
                    facts |= {"is small": len(ready.match.shared) < FEW_GENES}
                    rows.append(facts | dict(zip(rules.QUERY_SIGNS, step.overall, strict=True)))
    return pd.DataFrame(rows)


def evenly(table, keys):
    """Weights that give each combination of `keys` the same say, and the easy pairs half."""
    return (0.5 + table["hard"] / 2) / table.groupby(keys)["new"].transform("size")


def regression(table, names, prefix, weights, strength):
    columns = [prefix + name for name in names if name]
    fit = LogisticRegression(C=strength / weights.sum(), max_iter=500)
    fit.fit(table[columns], table["new"], weights)
    return dict(zip([*filter(None, names), ""], [*fit.coef_[0], fit.intercept_[0]], strict=True))


def log_odds(table, weights, prefix=""):
    return (
        sum(table[prefix + name] * weight for name, weight in weights.items() if name) + weights[""]
    )


def at_threshold(table, weights, prefix):
    known = table[(table["kind"] == "whole") & table["hard"]]
    odds, shares = log_odds(known, weights, prefix), evenly(known, ["pair"])
    level = np.quantile(odds, 1 - KNOWN_CALLED_NOVEL, weights=shares, method="inverted_cdf")
    return weights | {"": weights[""] - level}


def oddness(table, fitted):
    own, foreign = (
        log_odds(table, fitted["BESIDE_PEERS"]),
        log_odds(table, fitted["FOREIGN"], "query "),
    )
    alone = rules.by_itself(table.filter(like="alone ").to_numpy(), fitted["ALONE"])
    return np.where(own.isna(), alone, rules.with_foreign(own.to_numpy(), foreign.to_numpy()))


def confidence(table, fitted):
    fading = np.maximum(rules.novelty_of(table["oddness"].to_numpy()), 1)[:, None]
    leads = table.filter(like="lead ").to_numpy()
    chances = special.softmax(np.where(leads == -1e3, -np.inf, leads.clip(max=0)) / fading, axis=1)
    doubt = np.fmax(table["oddness"], log_odds(table, fitted["FOREIGN"], "query ")).to_numpy()
    return np.minimum(chances[:, 0], rules.ceiling_of(doubt, fitted["SUSPECT"][""]))


def fit(table, queries):
    fitted, keys = {}, ["pair", "kind", "new"]
    cells = table[table["kind"].isin(["whole", "left out", "other tissue"])]
    weights = evenly(cells, keys) * cells["kind"].map(
        {"whole": 3, "left out": 1, "other tissue": 0.03}
    )
    fitted["ALONE"] = at_threshold(
        table, regression(cells, rules.ALONE, "alone ", weights, 300), "alone "
    )
    table = table.dropna()
    cells = table[table["kind"].isin(["whole", "coarse", "left out"])]
    weights = regression(cells, rules.BESIDE_PEERS, "", evenly(cells, keys), 300)
    fitted["BESIDE_PEERS"] = at_threshold(table, weights, "")

    # Studies with many files must not outvote the rest.
    weights = queries.groupby(["study", "other", "whole", "new"])["new"].transform("size") ** -0.5
    weights *= [QUERY_WEIGHTS[kind] for kind in zip(queries["whole"], queries["new"], strict=True)]
    weights *= np.where(queries["is small"], ITS_WEIGHT, 1)
    fitted["FOREIGN"] = regression(queries, rules.FOREIGN, "", weights, 10_000)

    known = table[(table["kind"] == "whole") & table["hard"]]
    odds, shares = oddness(known, fitted), evenly(known, ["pair"])
    suspect = np.quantile(odds, 1 - KNOWN_SUSPECTED, weights=shares, method="inverted_cdf")
    return fitted | {"SUSPECT": {"": suspect}}


def choose_adaptation():
    """Accuracy under each setting, and under the one that the other studies would choose."""
    accuracy, listed = {}, studies.pairs("pairs") | studies.pairs("hard")
    for name, files in listed.items():
        reference, query = Reference().fit(read(files[0]), label=LABEL), read(files[1])
        query = query[query.obs[LABEL].isin(reference.model.head.classes)]
        for setting in (
            product((0, 0.008, 0.02), (0, 0.3, 0.6, 1)) if reference.model.adapts else ()
        ):
            adaptation.SAME_PLATFORM, adaptation.LIKELIHOOD = setting
            found = reference.predict(query)["best_label"]
            accuracy[setting, name] = np.mean(found == query.obs[LABEL])
    table = pd.Series(accuracy).unstack().T
    study = np.array([studies.study_of(listed[name][0]) for name in table.index])
    best = [table[study != each].mean().idxmax() for each in study]
    table["without its study"] = [
        table.at[name, x] for name, x in zip(table.index, best, strict=True)
    ]
    print(table.T.round(3).to_string())
    print(table.groupby(table.index.isin(list(studies.pairs("hard")))).mean().T.round(4))


def scored(table, fitted):
    table = table.assign(oddness=oddness(table, fitted))
    table["alone"] = rules.by_itself(table.filter(like="alone ").to_numpy(), fitted["ALONE"])
    return table.assign(confidence=confidence(table, fitted))


def calibration_error(table):
    bins = np.minimum(table["confidence"] * 10, 9).astype(int)
    return (table["confidence"] - table["right"]).groupby(bins).sum().abs().sum() / len(table)


def show(table, queries):
    def by_pair(kind, measure):
        runs = table[table["kind"] == kind].groupby(["hard", "pair", "type"])
        return runs[list(table)].apply(measure).groupby(["hard", "pair"]).mean()

    figures = pd.DataFrame(
        {
            "right": by_pair("whole", lambda x: x["right"].astype(float).mean()),
            "called novel": by_pair("whole", lambda x: np.mean(x["oddness"] > 0)),
            "calibration": by_pair("whole", calibration_error),
            "AUROC": by_pair("left out", lambda x: roc_auc_score(x["new"], x["oddness"])),
            "not ok": by_pair(
                "left out",
                lambda x: np.mean(((x["oddness"] > 0) | (x["confidence"] < 0.7))[x["new"]]),
            ),
            "coarse: novel": by_pair("coarse", lambda x: np.mean(x["oddness"] > 0)),
            "coarse: AUROC": by_pair("sibling", lambda x: roc_auc_score(x["new"], x["oddness"])),
            "one type, novel": by_pair("one type", lambda x: np.mean(x["oddness"] > 0)),
            "alone: novel": by_pair("whole", lambda x: np.mean(x["alone"] > 0)),
            "alone: AUROC": by_pair("left out", lambda x: roc_auc_score(x["new"], x["alone"])),
        }
    )
    print(
        figures.round(3).to_string(), figures.groupby("hard").mean().round(3).to_string(), sep="\n"
    )
    foreign = by_pair("other tissue", lambda x: np.mean(x["oddness"] > 0)).droplevel(0)
    print(f"Other tissues called novel: {foreign.mean():.3f} over {len(foreign)} cases; under 0.8:")
    print(foreign[foreign < 0.8].round(2).to_string())
    queries = queries[~queries["is small"]]
    print("Crossed queries that are taken for another tissue:")
    print(queries.groupby(["whole", "new"])["foreign"].agg(["sum", "size"]).to_string())


def main(kept=None):
    warnings.simplefilter("ignore")
    if kept == "adaptation":
        return choose_adaptation()
    table, queries = pd.read_pickle(kept) if kept and Path(kept).exists() else (gather(), cross())
    if kept:
        pd.to_pickle((table, queries), kept)
    # A few hundred cells of each run are as good as all, and far quicker to fit.
    few = table.sample(frac=1, random_state=0).groupby(["pair", "kind", "type", "new"]).head(200)
    few = pd.concat([few[few["kind"] != "whole"], table[table["kind"] == "whole"]])
    parts, judged = [], []
    for study in sorted({*table["study"], *queries["study"]}):
        others = queries[(queries["study"] != study) & (queries["other"] != study)]
        fitted, own = fit(few[few["study"] != study], others), queries[queries["study"] == study]
        parts.append(scored(table[table["study"] == study], fitted))
        judged.append(own.assign(foreign=log_odds(own, fitted["FOREIGN"]) > 0))
    print("Each study scored by weights that were fitted without it:")
    show(pd.concat(parts), pd.concat(judged))
    for name, weights in fit(few, queries).items():
        print(name, "=", {sign: round(float(weight), 2) for sign, weight in weights.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
