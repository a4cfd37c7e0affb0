"""Each function of `nearfold.plot`: what it draws, against independent answers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import metrics, model_selection, neighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearfold as nf
from nearfold import plot

PLAIN = {"space": "none", "prepare": "none", "k": 5, "weights": "uniform", "balance": False}


def blobs(n_rows, names, width, seed):
    kinds = np.arange(n_rows) % len(names)
    values = np.random.default_rng(seed).normal(size=(n_rows, width)) + 3 * np.eye(width)[kinds]
    frame = pd.DataFrame(values, [f"s{seed}r{row}" for row in range(n_rows)]).add_prefix("f")
    return frame, pd.Series(np.array(names)[kinds], frame.index, name="kind")


X, Y = blobs(90, ["b", "c", "a"], 4, 0)
NEW, TRUTH = blobs(30, ["b", "c", "a"], 4, 1)
PAIR = ["f0", "f1"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def flat():
    return nf.Reference(**PLAIN).fit(X[PAIR].assign(kind=Y), label="kind")


def dots(ax, layer=0):
    return np.asarray(ax.collections[layer].get_offsets())


def classes_of(ax, layer=0):
    """Each point's class, as a reader would look its colour up in the legend."""
    key = ax.get_legend()
    entries = zip(key.legend_handles, key.get_texts(), strict=True)
    names = {to_hex(mark.get_color()): text.get_text() for mark, text in entries}
    return [names[to_hex(color)] for color in ax.collections[layer].get_facecolor()]


def texts(artists):
    return [each.get_text() for each in artists]


def counts(ax):
    table = np.zeros(ax.images[0].get_array().shape, int)
    for text in ax.texts:
        table[text.get_position()[::-1]] = int(text.get_text())
    return table


def test_the_map_has_each_row_in_its_place_colour_and_status(flat, ax):
    new = NEW[PAIR].copy()
    new.iloc[0] = 40, 40
    assert plot.map(flat, new, ambiguous_below=0.9, ax=ax) is ax
    result = flat.predict(new, ambiguous_below=0.9)
    order = cdist(X[PAIR], dots(ax)).argmin(axis=1)
    np.testing.assert_allclose(dots(ax)[order], X[PAIR], 1e-6)
    assert list(np.array(classes_of(ax))[order]) == list(Y)
    for layer, status in enumerate(["ok", "ambiguous", "novel"], 1):
        np.testing.assert_allclose(dots(ax, layer), new[result["status"] == status], 1e-6)
    assert classes_of(ax, 1) == list(result["label"][result["status"] == "ok"])


def test_a_umap_puts_the_query_on_its_classes_and_a_new_class_apart(ax):
    (known, kinds), (new, truth) = blobs(200, list("abcde"), 8, 0), blobs(180, list("abcdez"), 8, 1)
    for frame, classes in (known, kinds), (new, truth):
        frame += 6 * np.eye(8)[pd.factorize(classes)[0]]
    plot.map(nf.Reference(**PLAIN).fit(known.assign(kind=kinds), label="kind"), new, ax=ax)
    assert ax.get_xlabel() == "UMAP 1"
    behind, ok, novel, colors = dots(ax), dots(ax, 1), dots(ax, -1), np.array(classes_of(ax))
    assert list(colors[cdist(ok, behind).argmin(axis=1)]) == classes_of(ax, 1)
    is_apart = cdist(novel, behind).min(axis=1) > 0.035 * np.ptp(behind, axis=0).max()
    assert is_apart.sum() >= 30
    places = {text.get_text(): text.xy for text in ax.texts}
    group = [places.pop("novel_1")]
    assert cdist(group, novel[is_apart]).min() < cdist(group, behind).min()
    assert list(colors[cdist(list(places.values()), behind).argmin(axis=1)]) == list(places)
    assert set(places) == set("abcde")


@pytest.mark.parametrize("kind", ["reference", "estimator"])
def test_lines_lead_to_the_nearest_rows(kind, flat, ax):
    model = flat if kind == "reference" else nf.KNeighborsClassifier(5).fit(X[PAIR], Y)
    assert plot.neighbors(model, NEW[PAIR], "s1r7", ax=ax) is ax
    nearest = np.argsort(cdist(NEW[PAIR][7:8], X[PAIR])[0])[:5]
    starts, ends = np.swapaxes(ax.collections[1].get_segments(), 0, 1)
    np.testing.assert_allclose(starts, [NEW[PAIR].iloc[7]] * 5, 1e-6)
    np.testing.assert_allclose(ends, X[PAIR].iloc[nearest], 1e-6)
    assert classes_of(ax, 2) == list(Y.iloc[nearest])
    assert ax.get_title("left").startswith(f"Row s1r7: {Y.iloc[nearest].mode()[0]}")


def test_a_row_that_thinning_would_drop_still_has_its_neighbours(flat, ax, monkeypatch):
    monkeypatch.setattr("nearfold.report.votes._MOST_ROWS", 3)
    plot.neighbors(flat, NEW[PAIR], -2, ax=ax)
    nearest = np.argsort(cdist(NEW[PAIR][-2:-1], X[PAIR])[0])[:5]
    np.testing.assert_allclose(dots(ax, 2), X[PAIR].iloc[nearest], 1e-6)


def test_each_pixel_of_the_boundaries_has_its_nearest_rows_class(ax):
    model = nf.KNeighborsClassifier(1).fit(X, Y)
    assert plot.boundaries(model, X, Y, features=("f1", 0), resolution=20, ax=ax) is ax
    left, right, bottom, top = ax.images[0].get_extent()
    steps = (np.arange(20) + 0.5) / 20
    across, up = np.meshgrid(left + steps * (right - left), bottom + steps * (top - bottom))
    grid = np.column_stack([up.ravel(), across.ravel(), np.tile(X.median()[2:], (400, 1))])
    colors = ax.collections[-1].get_facecolor()[cdist(grid, X).argmin(axis=1)]
    np.testing.assert_allclose(ax.images[0].get_array().reshape(-1, 4), colors)
    np.testing.assert_allclose(dots(ax, -1), X[["f1", "f0"]])
    assert (ax.get_xlabel(), classes_of(ax, -1)) == ("f1", list(Y))


def test_the_error_against_k_is_that_of_cross_validation(ax):
    folds, ks, two = model_selection.KFold(3), [1, 3, 7], Y == "a"
    search = model_selection.GridSearchCV(nf.KNeighborsClassifier(), {"n_neighbors": ks}, cv=folds)
    assert plot.error_by_k(search.fit(X, two), ax=ax) is ax
    peers = map(neighbors.KNeighborsClassifier, ks)
    errors = [1 - model_selection.cross_val_score(x, X, two, cv=folds).mean() for x in peers]
    np.testing.assert_allclose(ax.lines[0].get_xydata().T, [ks, errors])
    assert ax.lines[1].get_xdata()[0] == ks[np.argmin(errors)]


def test_a_references_own_figures_agree_with_its_summary(flat):
    curve, table = Figure().subplots(2)
    error = dict(plot.error_by_k(flat, ax=curve).lines[0].get_xydata())[5]
    assert f"error rate: {error:.1%}" in flat.summary()
    found = counts(plot.confusion(flat, ax=table))
    assert found.sum(axis=1).tolist() == [30, 30, 30]
    assert 1 - np.trace(found) / 90 == pytest.approx(error)


@pytest.mark.parametrize("kind", ["labels", "classifier", "reference"])
def test_confusion_counts_as_scikit_learn_does(kind, flat, ax):
    model, new = nf.KNeighborsClassifier(5).fit(X[PAIR], Y), NEW[PAIR].assign(kind=TRUTH)
    given = flat.predict(new)["label"] if kind == "reference" else model.predict(NEW[PAIR])
    calls = {"labels": (TRUTH, given), "classifier": (model, new, "kind"), "reference": (flat, new)}
    assert plot.confusion(*calls[kind], ax=ax) is ax
    np.testing.assert_array_equal(counts(ax), metrics.confusion_matrix(TRUTH, given)[:3])
    assert texts(ax.get_yticklabels()) == ["a", "b", "c"]


def test_the_scree_and_the_biplot_are_those_of_the_correlations():
    bars, arrows = Figure().subplots(2)
    model = make_pipeline(StandardScaler(), nf.PCA(2)).fit(X)
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(X.corr()))
    assert plot.scree(model, X, ax=bars) is bars
    np.testing.assert_allclose([bar.get_height() for bar in bars.patches], values / 4)
    np.testing.assert_allclose(bars.lines[0].get_ydata(), np.cumsum(values) / 4)

    assert plot.biplot(model, X.assign(kind=Y), label="kind", n_features=3, ax=arrows) is arrows
    longest, drawn = np.argsort(-np.hypot(*vectors[:, :2].T))[:3], arrows.collections[1]
    assert texts(arrows.texts) == list(X.columns[longest])
    stretch = np.column_stack([drawn.U, drawn.V]) / vectors[longest, :2]
    np.testing.assert_allclose(np.abs(stretch), abs(stretch[0, 0]))
    scores = StandardScaler().fit_transform(X) @ vectors[:, :2]
    np.testing.assert_allclose(dots(arrows), scores * np.sign(stretch[0]), atol=1e-9)
    assert arrows.get_xlabel() == f"dim1 ({values[0] / 4:.1%})"


@pytest.mark.parametrize("kind", ["estimator", "embed", "coordinates"])
def test_the_shepard_diagram_has_every_pair(kind, ax):
    given = pdist(NEW, "cityblock")
    model = nf.ClassicalMDS(metric="manhattan").fit(NEW)
    if kind == "estimator":
        assert plot.shepard(model, NEW, ax=ax) is ax
    elif kind == "embed":
        scaled, data = StandardScaler().fit_transform(NEW), NEW.assign(kind=TRUTH)
        given, model = pdist(scaled, "cityblock"), model.fit(scaled)
        options = {"label": "kind", "metric": "manhattan", "prepare": "standardize"}
        plot.shepard(nf.embed(data, "cmds", **options), data, ax=ax)
    else:
        plot.shepard(model.embedding_, squareform(given), precomputed=True, ax=ax)
    np.testing.assert_allclose(dots(ax).T, [given, pdist(model.embedding_)], 1e-5)


def test_concentration_is_a_histogram_of_the_distances(ax):
    sets = {f"{d} wide": np.random.default_rng(0).normal(size=(40, d)) for d in (2, 200)}
    assert plot.concentration(sets, ax=ax) is ax
    words = texts(ax.get_legend().get_texts())
    for (name, rows), shape, entry in zip(sets.items(), ax.patches[::2], words, strict=True):
        relative, (heights, edges, _) = pdist(rows) / pdist(rows).mean(), shape.get_data()
        np.testing.assert_allclose(heights, np.histogram(relative, edges)[0] / 780, atol=2 / 780)
        assert entry == f"{name}: ±{relative.std():.0%}"


def test_axes_that_share_their_limits_keep_equal_scales():
    left, right = (figure := Figure()).subplots(1, 2, sharex=True, sharey=True)
    plot.embedding(X.to_numpy()[:, :2], ax=left)
    figure.draw_without_rendering()
    assert (left.get_aspect(), left.get_xlim()) == (1, right.get_xlim())


def test_an_embedding_is_drawn_on_the_axes_asked_for(ax):
    result = nf.embed(X.assign(kind=Y), dims=3, label="kind")
    assert plot.embedding(result, dims=(3, 1), ax=ax) is ax
    np.testing.assert_allclose(dots(ax), result[["dim3", "dim1"]])
    assert (classes_of(ax), ax.get_xlabel(), ax.get_aspect()) == (list(Y), "dim3", 1)
    solid = plot.embedding(result, dims=3, ax=Figure().add_subplot(projection="3d"))
    spans = np.ptp([solid.get_xlim(), solid.get_ylim(), solid.get_zlim()], axis=1)
    np.testing.assert_allclose(spans / 1.1, np.ptp(result.filter(like="dim").to_numpy(), axis=0))
    np.testing.assert_allclose(solid.get_box_aspect() / spans, solid.get_box_aspect()[0] / spans[0])


@pytest.mark.parametrize("dims", [2, 3])
def test_names_keep_out_of_each_others_way(dims):
    places = np.r_[np.random.default_rng(0).normal(size=(8, 3)), 15 * np.eye(3)]
    frame = pd.DataFrame(places, [f"town {at}" for at in range(11)])
    ax = Figure().add_subplot(projection="3d" if dims == 3 else None)
    plot.embedding(frame, dims=dims, ax=ax).figure.draw_without_rendering()
    boxes = [name.get_bbox_patch().get_window_extent() for name in ax.texts if name.get_visible()]
    assert len(boxes) == 11
    assert not any(a.padded(-1).overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_a_comparison_begins_with_the_recommended_method(ax):
    maps = {"pca": X[PAIR].to_numpy(), "umap": X[["f2", "f3"]].to_numpy()}
    table = pd.DataFrame({"method": list(maps), "accuracy": [0.5, 0.75]})
    rows = np.arange(90), X.index.to_numpy(), Y.to_numpy(object)
    result = nf.workflows.Comparison(table, "umap", "", [], [], *rows, maps)
    best, other = plot.comparison(result, ax=ax).child_axes
    assert best.get_title("left").split() == ["Recommended:", "UMAP", "accuracy", "75.0%"]
    np.testing.assert_array_equal([dots(best), dots(other)], [maps["umap"], maps["pca"]])


def test_mixes_are_each_samples_shares_or_quantiles(flat):
    bars, boxes = Figure().subplots(2)
    samples = {"all": NEW[PAIR], "far": NEW[PAIR][:12] * 2}
    assert plot.mixes(flat, samples, ax=bars) is bars
    shares = [flat.predict(x)["label"].value_counts(normalize=True) for x in samples.values()]
    expected = pd.concat(shares, axis=1).fillna(0).sort_index()
    assert texts(bars.get_legend().get_texts()) == list(expected.index)
    np.testing.assert_allclose([bar.get_width() for bar in bars.patches], np.ravel(expected))
    assert texts(bars.get_yticklabels()) == ["all (30)", "far (12)"]

    numbers = nf.Reference(space="none", k=3).fit(X[["f0", "f1", "f2"]], target="f2")
    for box, new in zip(plot.mixes(numbers, samples, ax=boxes).patches, samples, strict=True):
        quartiles = numbers.predict(samples[new])["prediction"].quantile([0.25, 0.75])
        np.testing.assert_allclose(box.get_bbox().intervalx, quartiles)


def test_without_an_ax_there_is_a_new_figure():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    first, second = plot.embedding(X), plot.embedding(X, dims=3)
    plt.close("all")
    assert (first.figure is second.figure, second.name) == (False, "3d")


def test_wrong_calls_name_the_remedy(flat, ax):
    pca, knn = nf.PCA(2).fit(X), nf.KNeighborsClassifier().fit(X, Y)
    for call, words in (
        (lambda: plot.map(pca, X), "a fitted Reference"),
        (lambda: plot.map(flat, NEW, view="tsne"), "Choose from umap"),
        (lambda: plot.map(flat, NEW, color="size"), "Choose from 'novelty'"),
        (lambda: plot.neighbors(flat, NEW, 30), "from 0 to 29"),
        (lambda: plot.neighbors(knn, NEW, "s0r0"), "from 0 to 29"),
        (lambda: plot.boundaries(knn, X), r"features=\(0, 1\)"),
        (lambda: plot.error_by_k(knn), "KNeighborsClassifierCV"),
        (lambda: plot.confusion(Y, TRUTH), "one of each for every row"),
        (lambda: plot.scree(knn), "PCA"),
        (lambda: plot.biplot(pca, X.drop(columns="f2")), "no feature 'f2'"),
        (lambda: plot.shepard(X[PAIR], NEW), "Give the same rows"),
        (lambda: plot.concentration(X * 0), "all alike"),
        (lambda: plot.concentration(X.mask(X > 4)), "with no gaps"),
        (lambda: plot.embedding(pca), "keeps no rows"),
        (lambda: plot.embedding(X[PAIR], dims=3), "at least as many dimensions"),
        (lambda: plot.embedding(X, dims=3, ax=ax), "projection='3d'"),
        (lambda: plot.embedding(X, ax=Figure().subplots(2)), r"axs\[0\]"),
    ):
        with pytest.raises(nf.InputError, match=words):
            call()
