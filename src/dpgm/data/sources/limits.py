"""Limits on the input, far above real use. docs/limits.md states them."""

from dpgm.errors import InputError

DOCUMENT_CHARACTERS = 50_000_000
LINE_BYTES = 100_000_000
WHOLE_BYTES = 2_000_000_000
SHEET_CELLS = 5_000_000
SHEET_CELLS_PER_BYTE = 5
JSON_DEPTH = 100
MARKUP_DEPTH = 2048  # libxml2's own
NUMBERS = 1_000_000_000
IMAGE_PIXELS = 150_000_000
EXPANSION_RATIO = 200
EXPANSION_FLOOR = 250_000_000


class LimitError(InputError):
    """Input past a limit. It stops the run even inside a folder, where a damaged file does not."""


def long_document(where: str) -> LimitError:
    return LimitError(
        f"{where} holds a text longer than the limit of {DOCUMENT_CHARACTERS:,} characters. Split it into parts."
    )


def too_deep(where: str, depth: int) -> LimitError:
    return LimitError(f"{where} is nested deeper than the limit of {depth:,} levels. Save it in a flatter form.")


def check_numbers(count: int, where: str, remedy: str) -> None:
    if count > NUMBERS:
        raise LimitError(f"{where} would be {count:,} numbers, past the limit of {NUMBERS:,}. {remedy}")


class Expansion:
    """Weighs what the input grows to in memory against its size on disk, over all files so that none adds up."""

    def __init__(self) -> None:
        self.stored = 0
        self._grown = 0

    def add(self, size: int, name: str) -> None:
        self._grown += size
        if self._grown > max(EXPANSION_FLOOR, EXPANSION_RATIO * self.stored):
            raise LimitError(
                f"{name} expands past the limit of {EXPANSION_RATIO} times its size (and {EXPANSION_FLOOR // 10**6} "
                "MB). If it is sound, unpack it or save it as a plain table first."
            )

    def add_cells(self, count: int, name: str) -> None:
        self.add(8 * count, name)
