"""Users' text and numbers, made fit for the page."""

import math

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

WORD_LENGTH = 40


def clip(text: object, length: int = WORD_LENGTH) -> str:
    """Shorten text in the middle, since long ids and words often differ only at the end."""
    text = str(text)
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def figure(value: float, digits: int = 1) -> str:
    """Write a number with `digits` decimals, or more if it is small, and a proper minus sign."""
    if not math.isfinite(value):
        return "unknown"
    if not 1e-4 < abs(value) < 1e9:
        return f"{value:.2g}".replace("-", "−")
    return f"{value:,.{max(digits, 1 - math.floor(math.log10(abs(value))))}f}".replace("-", "−")


def to_json(value: object) -> Markup:
    """Return compact JSON that cannot close the script element that holds it."""
    return htmlsafe_json_dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def to_bytes(text: str) -> bytes:
    # File names can hold lone surrogates, which UTF-8 cannot.
    return text.encode(errors="replace")


def json_size(value: object) -> int:
    return len(to_bytes(to_json(value)))
