"""Run the tutorials, and renew the figures and the output that they show. It needs scanpy.

    python docs/remake.py [PAGE ...]

A block of Python may be followed by a block of text, which is what it prints, and then by an image,
which is the figure that it draws. `tests/test_docs.py` runs the same steps.
"""

import re
import sys
from contextlib import chdir, redirect_stdout
from io import BytesIO, StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parent
README = DOCS.parent / "README.md"
TUTORIALS = [DOCS / name for name in ("cells.md", "tables.md", "tour.md")]
STEP = re.compile(
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^]]*\]\((?P<image>[^)]*)\))?",
    re.MULTILINE | re.DOTALL,
)


def run(step, names):
    """What the step prints, and the figure that it draws or None."""
    plt.switch_backend("agg")
    plt.close("all")
    with redirect_stdout(StringIO()) as printed:
        exec(compile(step["code"], "the manual", "exec"), names)
    figure = plt.gcf() if plt.get_fignums() else None
    plt.close("all")
    return printed.getvalue(), figure


def save_small(figure, path):
    figure.savefig(whole := BytesIO(), dpi=100, bbox_inches="tight")
    picture = Image.open(whole).convert("RGB")
    picture.quantize(256).save(path, optimize=True)


def remake(page):
    names = {}

    def renewed(step):
        printed, figure = run(step, names)
        if step["image"]:
            save_small(figure, page.parent / step["image"])
        if step["output"] is None:
            return step[0]
        start, end = (at - step.start() for at in step.span("output"))
        return step[0][:start] + re.sub(r" +\n", "\n", printed) + step[0][end:]

    with TemporaryDirectory() as folder, chdir(folder):
        text = STEP.sub(renewed, page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or [README, *TUTORIALS]:
        remake(page)
