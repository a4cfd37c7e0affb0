"""Write the files that are missing."""

import numpy as np
from recorded import cells, fit, write_missing
from saved_models import CLASSES, ESTIMATORS, ROWS, fitted, table

import nearfold as nf
from nearfold.cli.main import app
from version_1 import CASES, FITS, FOLDER, answer

# A reference is refitted on loading, so these have spaces whose answers leave no room to improve.
COMMANDS = {
    "reference": "fit trees.csv --label kind --group plot --ignore worth --space pca --dims 3 -o",
    "reference-numbers": "fit trees.csv --target worth --ignore kind,plot --space none -o",
    "reference-cells": "fit cells.h5ad --label kind -o",
    "embed-table": "embed trees.csv --label kind --ignore plot --ignore worth --method lda "
    "--prepare standardize -o out.csv --save",
    "embed-cells": "embed cells.h5ad --method kpca --pcs 5 -o out.csv --save",
}


def write(name, path):
    if name not in COMMANDS:
        return nf.save(fitted(name)[0] if name in ESTIMATORS else fit(name, FITS), path)
    trees = table(kind=CLASSES, plot=np.arange(48) // 8, worth=ROWS @ [1, 2, 3, 4])
    trees.assign(soil=["clay", "sand"] * 24).to_csv("trees.csv", index=False)
    cells(slice(60)).write_h5ad("cells.h5ad")
    return app([*COMMANDS[name].split(), str(path)], standalone_mode=False)


assert not hasattr(nf, "AutoNeighborsClassifier"), "Only the first release writes format 1."
write_missing(FOLDER, CASES, write, answer)
