"""What the import linter cannot say."""

import ast
from pathlib import Path

import nearfold

SOURCE = Path(nearfold.__file__).parent


def imports():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                for name in node.names:
                    yield path.relative_to(SOURCE), [*node.module.split("."), name.name]


def test_a_folder_imports_another_only_through_its_init():
    found = [
        (str(path), ".".join(parts))
        for path, parts in imports()
        if parts[0] == "nearfold"
        and len(parts) > 3
        and parts[1] != path.parts[0]
        # The package's two entry points load one module each, to start quickly.
        and str(path) not in ("__init__.py", "__main__.py")
    ]
    assert not found


def test_private_names_of_scikit_learn_are_in_one_module():
    users = {
        str(path)
        for path, parts in imports()
        if parts[0] == "sklearn" and any(part.startswith("_") for part in parts)
    }
    assert users == {"sklearn_private.py"}
