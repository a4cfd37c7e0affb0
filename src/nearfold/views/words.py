"""Names and shares, as pages and figures write them."""

import math

_LONGEST_NAME = 80


def short(name: object, most: int = _LONGEST_NAME) -> str:
    """A name as text, cut in the middle if it is long, since names often differ at their ends."""
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def percent(share: float) -> str:
    """Never 0% for something, nor 100% for less than all."""
    if math.isnan(share):
        return "–"
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")
