"""The classes of several references, brought under the first one's names."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nearfold.catalogue import Choices, Columns, Trust
from nearfold.errors import InputError, NearfoldWarning
from nearfold.labelling.answers import blanks_of, class_codes, spelling
from nearfold.labelling.correspondence import Naming, class_key, correspond, namesakes_of
from nearfold.labelling.fitting import fit_model
from nearfold.labelling.grafting import ancestors_of
from nearfold.labelling.heads import Answers, ClassHead
from nearfold.labelling.levels import LevelHead
from nearfold.labelling.merger import ClassTable
from nearfold.labelling.query import Extras, Query
from nearfold.labelling.tree import read_tree
from nearfold.prepare import at_levels_of
from nearfold.runtime import Array
from nearfold.tables import NamePairs, RowSource, Table, concatenate, listing


def one_naming(
    parts: list[Table], columns: Columns, prepare: str, class_map: NamePairs | None
) -> tuple[dict[str, pd.Series], ClassTable]:
    """Each column of labels. Each part meets all before it, and its cells take on their levels."""
    *coarser, finest = columns.answers
    blanks = blanks_of(columns)
    (first, codes), *laters = (
        _tree(part, _levels_in(part, coarser, blanks) if at else coarser, finest, blanks)
        for at, part in enumerate(parts)
    )
    known, lines = first.classes.tolist(), list[tuple[Any, ...]]()
    paths = [[names[code] for names in first.names[:-1]] for code in range(len(known))]
    wanted = _wanted(class_map, [name for tree, _ in laters for name in tree.classes], known)
    for at, (tree, own) in enumerate(laters, 1):
        before, later, names = concatenate(parts[:at]), parts[at], tree.classes.tolist()
        forth, back = _asked(before, codes, later, prepare), _asked(later, own, before, prepare)
        found = correspond(
            Naming.of(own, forth, (len(names), len(known))),
            Naming.of(codes, back, (len(known), len(names))),
            namesakes_of(names, known),
        )
        renamed = np.full(len(own), -1)
        for code, relation, targets in _decided(names, found, wanted, known, later.source):
            rows = np.flatnonzero(own == code)
            renamed[rows] = _likeliest(forth, rows, targets)
            sizes = ((known[each], np.sum(renamed[rows] == each)) for each in targets)
            lines += [(later.source, names[code], x, relation, n) for x, n in sizes]
        above, placed = (
            [np.fromiter(x, object) for x in zip(*paths, strict=True)],
            renamed[own >= 0],
        )
        for code in range(len(paths), len(known)):
            paths.append(ancestors_of(code, known[code], tree, placed, above, coarser))
        if prepare == "expression":
            values = at_levels_of(before.values, codes, later.values, renamed)
            parts[at] = replace(later, values=values)
        codes = np.concatenate([codes, renamed])
    labels = {}
    for level, column in zip(columns.answers, [*zip(*paths, strict=True), known], strict=True):
        labels[level] = np.fromiter([*column, None], object)[codes]
    # A row with no class keeps what was written, for the summary.
    written = np.concatenate([part.column(finest).to_numpy(object) for part in parts])
    labels[finest][codes < 0] = written[codes < 0]
    *words, counts = zip(*lines, strict=True)
    table = ClassTable(*(np.fromiter(each, object) for each in words), np.array(counts))  # type: ignore[call-arg]
    return {level: pd.Series(each).infer_objects() for level, each in labels.items()}, table


def _levels_in(table: Table, levels: Sequence[str], blanks: list[str]) -> list[str]:
    """Those that have any labels. Only the first reference needs them all."""
    present = (level for level in levels if level in table.annotations)
    return [level for level in present if len(class_codes(table.column(level), blanks)[1])]


def _tree(
    table: Table, coarser: Sequence[str], finest: str, blanks: list[str]
) -> tuple[LevelHead, Array]:
    """Its classes, and each row's position among them or -1."""
    head, rows = read_tree(table, [*coarser, finest], blanks)
    codes = np.full(len(table.ids), -1)
    codes[rows] = head.answers
    return head, codes


def _asked(teacher: Table, codes: Array, pupil: Table, prepare: str) -> Answers:
    """What `teacher`, whose classes are `codes`, calls each row of `pupil`."""
    teacher = replace(teacher, annotations=pd.DataFrame({"class": codes}), group=None)
    with warnings.catch_warnings(action="ignore", category=NearfoldWarning):
        model = fit_model(teacher, Columns(label="class", unlabelled=-1), Choices(prepare=prepare))
    query = Query.of(model, RowSource(pupil, teacher, None), Trust(), Extras())
    answers = query.model.answer(query.gather(pupil).values, Trust(), with_probabilities=True)
    assert isinstance(model.head, ClassHead)
    assert answers.probabilities is not None
    chances = np.zeros((len(pupil.ids), codes.max() + 1), np.float32)
    chances[:, model.head.classes] = answers.probabilities
    return answers._replace(best=model.head.classes[answers.best], probabilities=chances)


def _decided(
    names: list[Any],
    found: list[list[int]],
    wanted: dict[str, list[str]],
    known: list[Any],
    source: str,
) -> Iterator[tuple[int, str, list[int]]]:
    """Each later class, its relation, and its places in `known`, which gains those that are new."""
    uses, n_earlier = Counter(map(tuple, found)), len(known)
    for code, name in sorted(enumerate(names), key=lambda each: spelling(each[1])):
        if labels := wanted.get(class_key(name)):
            relation, targets = "given", sorted(set(namesakes_of(labels, known)))
            if len(labels) > 1 and not 0 <= targets[0] <= targets[-1] < n_earlier:
                raise InputError(
                    f"The class map divides {spelling(name)!r} among {listing(labels)}, which only "
                    "classes of an earlier reference can do. Name only those, or keep one line."
                )
            if targets[0] < 0:
                targets = [len(known)]
                known.append(name if labels[0] == spelling(name) else labels[0])
        elif not (targets := found[code]):
            relation, targets = "new", [len(known)]
            known.append(f"{name} ({source})" if namesakes_of([name], known)[0] >= 0 else name)
        elif len(targets) > 1:
            relation = "coarser"
        else:
            relation = "finer" if uses[tuple(targets)] > 1 else "same"
        yield code, relation, targets


def _likeliest(answers: Answers, rows: Array, classes: list[int]) -> Array | int:
    if len(classes) == 1 or answers.probabilities is None:
        return classes[0]
    return np.asarray(np.take(classes, answers.probabilities[rows][:, classes].argmax(axis=1)))


def _wanted(
    class_map: NamePairs | None, later: list[Any], first: list[Any]
) -> dict[str, list[str]]:
    """By a later class's key, the names that the user has for it."""
    if class_map is None:
        return {}
    wanted, keys = defaultdict(list), set(map(class_key, later))
    for at, (name, label) in enumerate(class_map.pairs):
        may_be_header = class_map.is_file and at == 0 and len(class_map.pairs) > 1
        if class_key(name) in keys:
            wanted[class_key(name)].append(label)
        elif not may_be_header or namesakes_of([label], first)[0] >= 0:
            names = listing(sorted(set(map(spelling, later))))
            raise InputError(
                f"{class_map.source} renames {name!r}, which is no class of a later reference. "
                f"Its first column takes {names}, and its second the names to use."
            )
    return wanted
