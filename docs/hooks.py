"""MkDocs hooks that bring the README, the changelog and the licence into the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = {"README.md": "index.md", "CHANGELOG.md": "upgrading.md", "LICENSE": "licence.md"}


def on_files(files, config):
    for source, page in OUTSIDE.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        text = re.sub(r"\]\((?:docs/)?([^)#]*)", lambda link: f"]({_inside(link[1])}", text)
        files.append(File.generated(config, page, content=text))
    return files


def _inside(path):
    return OUTSIDE.get(path, path)
