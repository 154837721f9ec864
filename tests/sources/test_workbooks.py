"""Excel's older format, and stray cells far from the table."""

import io
import struct
import zipfile

import openpyxl
import pandas as pd
import pytest

from dpgm.errors import InputError


def record(kind, data=b""):
    return struct.pack("<HH", kind, len(data)) + data


def xls(cells):
    """Write {(row, column): string or date's day number} as a BIFF8 stream in a compound file."""
    begin, end = (lambda part: record(0x809, struct.pack("<HH12x", 0x600, part))), record(0x0A)
    book = begin(5) + record(0xE0, struct.pack("<HH16x", 0, 0)) + record(0xE0, struct.pack("<HH16x", 0, 14))
    book += record(0x85, struct.pack("<IHBB", len(book) + 17, 0, 1, 0) + b"S") + end
    rows, columns = (max(places) + 1 for places in zip(*cells, strict=True))
    book += begin(0x10) + record(0x200, struct.pack("<IIHH2x", 0, rows, 0, columns))
    for place, cell in cells.items():
        if isinstance(cell, str):
            book += record(0x204, struct.pack("<4HB", *place, 0, len(cell), 1) + cell.encode("utf-16-le"))
        else:
            book += record(0x203, struct.pack("<3Hd", *place, 1, cell))

    def entry(name, kind, child, sector, size):
        name = (name + "\0").encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", name, len(name), kind, 1, -1, -1, child, sector, size)

    # Sector 0 is the table of sectors, 1 the directory, and 2 to 9 the stream. -2 ends a chain, and -1 is unused.
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x", 62, 3, 0xFFFE, 9, 6)
    header += struct.pack("<9i", 1, 1, 0, 4096, -2, 0, -2, 0, 0)
    table = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + directory.ljust(512, b"\0")
    return sectors + (book + end).ljust(4096, b"\0")


def xlsx(row, column):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = "text"
    book.active.cell(row + 1, column + 1, "stray")
    book.save(file)
    return file.getvalue()


def ods(row, column):
    saved, file = io.BytesIO(), io.BytesIO()
    pd.DataFrame({"text": ["words"]}).to_excel(saved, index=False, engine="odf")
    gap = f'<table:table-row table:number-rows-repeated="{row}"><table:table-cell/></table:table-row>'
    stray = f'<table:table-row><table:table-cell table:number-columns-repeated="{column}"/>'
    stray += '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    # LibreOffice pads a formatted sheet to its full size, which costs nothing.
    padding = '<table:table-row table:number-rows-repeated="900000">'
    padding += '<table:table-cell table:number-columns-repeated="1024"/></table:table-row></table:table>'
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</table:table>", (gap + stray + padding).encode()))
    return file.getvalue()


def test_excel_97(load):
    rows = [["id", "date", "text"], ["007", 43894, "the café was closed"], ["008", 44555.5, "prices rose again"]]
    cells = {(i, j): cell for i, row in enumerate(rows) for j, cell in enumerate(row)}
    records = load(xls(cells), "a.xls", time="date")
    assert (records.ids, records.texts) == (["007", "008"], ["the café was closed", "prices rose again"])
    assert records.metadata["date"].tolist() == ["2020-03-04", "2021-12-25 12:00:00"]


@pytest.mark.parametrize("book", [xlsx, ods, lambda *place: xls({(0, 0): "text", place: "stray"})])
def test_a_stray_cell(load, book):
    assert len(load(book(100, 20), "book", header=False, text="1")) > 1
    with pytest.raises(InputError, match="limit of 5,000,000 cells"):
        load(book(65_000, 255), "book")
