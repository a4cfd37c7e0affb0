"""A Griffe extension that turns our NumPy-style docstrings into Markdown, word for word.

Griffe's own parser takes the first of several choices for the default, and repeats a description
for each of the names that share it.
"""

import re

from griffe import Extension

HEADING = re.compile(r"^(\S.*)\n-{3,}\n", re.MULTILINE)
ITEM = re.compile(r"^(\S.*)((?:\n    .*)*)", re.MULTILINE)


class Markdown(Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring is None:
            return
        if obj.docstring.value.startswith("For nearfold's own use"):
            obj.docstring = None
            return
        text, *sections = HEADING.split(obj.docstring.value)
        for title, body in zip(sections[::2], sections[1::2], strict=True):
            if title in ("Parameters", "Attributes", "Returns"):
                body = ITEM.sub(_item, body)
            elif title == "Examples":
                body = f"```pycon\n{body.strip()}\n```"
            text += f"\n\n**{title}**\n\n{body}"
        obj.docstring.value = text


def _item(item):
    names, _, kind = item[1].partition(" : ")
    meaning = item[2].replace("\n    ", " ")
    return f"- `{names}`" + f" ({kind})" * bool(kind) + f":{meaning}" * bool(meaning)
