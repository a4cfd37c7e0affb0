"""The manual's examples run, and its links hold.

The README's first example and the tutorials run as a reader pastes them, in an empty folder. The
other examples get made-up data of the names that they use.
"""

import re
import runpy
import shlex
import shutil
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from simulated_cells import study
from sklearn.datasets import load_iris, load_wine
from threadpoolctl import threadpool_limits
from typer.main import get_command
from typer.testing import CliRunner

import nearfold
from nearfold.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
REMAKE = SimpleNamespace(**runpy.run_path(ROOT / "docs" / "remake.py"))
API_ENTRY = re.compile(r"^::: (\S+)", re.MULTILINE)
SCHEDULER = "tcp://HOST:8786"

WINE, CULTIVARS = load_wine(return_X_y=True)
ROWS = (WINE - WINE.mean(axis=0)) / WINE.std(axis=0)


def text_of(page):
    return page.read_text(encoding="utf-8")


def cells(seed):
    data = study([40, 30, 30], seed)
    kinds = data.obs.pop("kind").map("type {}".format).astype("category")
    data.obs = pd.DataFrame({"cell_type": kinds, "leiden": kinds.cat.codes})
    data.obs["lineage"] = np.where(kinds == "type 0", "myeloid", "lymphoid")
    data.obs["batch"] = data.obs["donor"] = np.arange(len(data)) % 2
    data.layers["counts"] = data.X.copy()
    data.obsm["X_pca"] = nearfold.PCA(10).fit_transform(data.X)
    data.obsm["X_umap"] = data.obsm["X_pca"][:, :2]
    return data


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for name in ("reference", "atlas", "pancreas", "cells"):
        cells(0).write_h5ad(folder / f"{name}.h5ad")
    for name in ("query", "sample", "new_cells"):
        cells(1).write_h5ad(folder / f"{name}.h5ad")
    cells(2).write_h5ad(folder / "second.h5ad")
    (folder / "samples").mkdir()
    for seed in (1, 2):
        cells(seed).write_h5ad(folder / "samples" / f"donor{seed}.h5ad")
    cells(0).write_zarr(folder / "atlas.zarr")
    mouse = cells(1)
    orthologs = pd.DataFrame(
        {"Gene name": mouse.var_names, "Mouse gene name": mouse.var_names + "m"}
    )
    orthologs.to_csv(folder / "mart_export.txt", sep="\t", index=False)
    mouse.var_names += "m"
    mouse.write_h5ad(folder / "mouse.h5ad")
    cells(0).to_df().T.to_csv(folder / "counts.csv.gz")
    cells(0).obs[["cell_type"]].to_csv(folder / "cells.csv")
    for name in ("atlas", "pancreas"):
        nearfold.Reference().fit(cells(0), "cell_type").save(folder / f"{name}.nearfold")

    iris = load_iris(as_frame=True).frame.rename(columns={"target": "species"})
    wine = pd.DataFrame(ROWS).add_prefix("test ")
    houses = wine.assign(price=WINE[:, -1], address=[f"{at} High St" for at in wine.index])
    tables = {"train": iris[::2], "test": iris[1::2], "sold": houses[::2], "for_sale": houses[1::2]}
    tables |= {"faces": wine, "known": wine[::2], "new": wine[1::2]}
    for name, table in (tables | {"wine": wine.assign(cultivar=CULTIVARS)}).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    with pd.ExcelWriter(folder / "survey.xlsx") as book:
        for first, year in enumerate(["2023", "2024"]):
            wine.assign(grade=CULTIVARS)[first::2].to_excel(book, sheet_name=year, index=False)
    towns = [f"town {at}" for at in range(12)]
    for name in ("roads", "eurodist"):
        pd.DataFrame(cdist(ROWS[:12], ROWS[:12]), towns, towns).to_csv(folder / f"{name}.csv")
    return folder


def variables():
    X, new = ROWS, ROWS[:9] + 0.1
    among, across = cdist(X, X), cdist(new, X)
    return {
        **{"X": X, "y": CULTIVARS, "X_new": new, "new_rows": new, "W": 1 / (1 + among)},
        **{"D": among, "distances": among, "D_new": across, "distances_to_training_rows": across},
        **{"atlas": cells(0), "sample": cells(1), "adata": cells(0)},
        "nearfold": nearfold,
        "estimator": nearfold.PCA(2).fit(X),
        "reference": nearfold.Reference().fit(cells(0), "cell_type"),
    }


def run_command(line, request):
    if SCHEDULER in line:
        line = line.replace(SCHEDULER, request.getfixturevalue("cluster").scheduler.address)
    words = shlex.split(line, comments=True)[1:]
    arguments = [str(x) for word in words for x in (Path().glob(word) if "*" in word else [word])]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    for flag, value in pairwise(arguments):
        if flag in ("-o", "--report", "--explain", "--cluster-table", "--save", "--plot"):
            assert Path(value).stat().st_size


def run_step(step, names):
    if "import scanpy" in step["code"]:
        pytest.importorskip("scanpy")
    # t-SNE's OpenMP threads crawl when the other tests hold the cores.
    with threadpool_limits(1):
        printed, figure = REMAKE.run(step, names)
    if step["output"] is not None:
        assert printed.strip(), step["code"]
        assert step["output"].strip(), "Run docs/remake.py."
    if step["image"]:
        assert figure, step["code"]
        figure.draw_without_rendering()


def run_page(page, names, request):
    for block in BLOCK.finditer(text := text_of(page)):
        if block[1] == "python":
            run_step(REMAKE.STEP.match(text, block.start()), names)
        elif block[1] == "sh":
            for line in re.findall(r"^nearfold .*", block[2], re.MULTILINE):
                run_command(line, request)


def test_the_readme_opens_with_an_example_that_needs_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = text_of(REMAKE.README)
    run_step(REMAKE.STEP.match(text, text.index("```")), {})


@pytest.mark.parametrize("page", REMAKE.TUTORIALS, ids=lambda page: page.stem)
def test_tutorials_run_as_pasted(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    run_page(page, {}, request)
    drawn = [step["image"] for step in REMAKE.STEP.finditer(text_of(page)) if step["image"]]
    assert drawn == re.findall(r"!\[.*\]\((.*)\)", text_of(page))


@pytest.mark.parametrize(
    "page",
    [x for x in PAGES if x not in REMAKE.TUTORIALS and re.search("```(python|sh)", text_of(x))],
    ids=lambda page: page.stem,
)
def test_examples_run(page, files, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    run_page(page, variables(), request)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    slugs = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
    return slugs | set(API_ENTRY.findall(text_of(page)))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_hold(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])]


def test_every_public_name_is_in_the_api_page():
    modules = nearfold, nearfold.diagnostics, nearfold.plot
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    public -= {module.__name__ for module in modules}
    assert not public - set(API_ENTRY.findall(text_of(ROOT / "docs" / "api.md")))


def test_every_flag_is_in_the_manual():
    commands = get_command(app).commands.values()
    flags = {name for command in commands for option in command.params for name in option.opts}
    documented = set(re.findall(r"-[\w-]+", " ".join(map(text_of, PAGES))))
    assert not {flag for flag in flags if flag.startswith("-")} - documented
