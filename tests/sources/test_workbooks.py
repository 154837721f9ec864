"""Excel's binary formats, zeros that a format shows, stray cells far from the table, and damage."""

import io
import struct
import zipfile

import openpyxl
import pandas as pd
import pytest

from dpgm.errors import InputError

ROWS = [["id", "date", "text"], ["007", 43894, "the café was closed"], ["008", 44555.5, "prices rose again"]]
CELLS = {(i, j): cell for i, row in enumerate(ROWS) for j, cell in enumerate(row)}
PADDED = {
    (7, "000"): "007",
    (12345, "000"): "12345",
    (1234567, r"000\-00\-0000"): "001-23-4567",
    (8, '"R&D"00'): "R&D08",
    (9, "0.00"): "9",
    (1.5, "00"): "1.5",
}


def record(kind, data=b""):
    return struct.pack("<HH", kind, len(data)) + data


def xls(cells):
    """Write {(row, column): string, date's day number or key of PADDED} as a BIFF8 stream in a compound file."""
    begin, end = (lambda part: record(0x809, struct.pack("<HH12x", 0x600, part))), record(0x0A)
    codes = {164 + place: code.encode() for place, (_, code) in enumerate(PADDED)}
    book = begin(5) + b"".join(record(0x41E, struct.pack("<HHx", n, len(code)) + code) for n, code in codes.items())
    book += b"".join(record(0xE0, struct.pack("<HH16x", 0, number)) for number in (0, 14, *codes))
    book += record(0x85, struct.pack("<IHBB", len(book) + 17, 0, 1, 0) + b"S") + end
    rows, columns = (max(places) + 1 for places in zip(*cells, strict=True))
    book += begin(0x10) + record(0x200, struct.pack("<IIHH2x", 0, rows, 0, columns))
    for place, cell in cells.items():
        if isinstance(cell, str):
            book += record(0x204, struct.pack("<4HB", *place, 0, len(cell), 1) + cell.encode("utf-16-le"))
        elif cell in PADDED:
            book += record(0x203, struct.pack("<3Hd", *place, 2 + list(PADDED).index(cell), cell[0]))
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


def xlsb(cells):
    """The same as BIFF12 records in a zip archive. A record's kind and size are written seven bits to a byte."""

    def record(kind, data=b""):
        return (bytes([kind & 127 | 128, kind >> 7]) if kind > 127 else bytes([kind])) + bytes([len(data)]) + data

    def string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    book = record(131) + record(143) + record(156, struct.pack("<II", 0, 1) + string("r1") + string("S"))
    styles = record(617, struct.pack("<I", 2)) + b"".join(record(47, struct.pack("<HH12x", 0, n)) for n in (0, 14))
    rows, columns = map(max, zip(*cells, strict=True))
    sheet = record(129) + record(148, struct.pack("<4I", 0, rows, 0, columns)) + record(145)
    for (row, column), cell in cells.items():
        sheet += record(0, struct.pack("<I13x", row))
        if isinstance(cell, str):
            sheet += record(6, struct.pack("<II", column, 0) + string(cell))
        else:
            sheet += record(5, struct.pack("<IId", column, 1, cell))
    link = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", link.format(kinds + "officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/_rels/workbook.bin.rels", link.format(kinds + "worksheet", "worksheets/sheet1.bin"))
        archive.writestr("xl/workbook.bin", book + record(144) + record(132))
        archive.writestr("xl/styles.bin", styles)
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))
    return file.getvalue()


def padded_xlsx():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id", "text"])
    for number, code in PADDED:
        book.active.append([number, "the harbour was closed"])
        book.active.cell(book.active.max_row, 1).number_format = code
    book.save(file)
    return file.getvalue()


def padded_xls():
    rows = [["id", "text"], *([cell, "the harbour was closed"] for cell in PADDED)]
    return xls({(2 + i, 1 + j): cell for i, row in enumerate(rows) for j, cell in enumerate(row)})


def padded_ods():
    saved, file = io.BytesIO(), io.BytesIO()
    pd.DataFrame({"id": [7, 12], "text": "the harbour was closed"}).to_excel(saved, index=False, engine="odf")
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<text:p>7<", b"<text:p>007<"))
    return file.getvalue()


def stray(book):
    return lambda *place: book({(0, 0): "text", place: "stray"})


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


@pytest.mark.parametrize("book", [xls, xlsb])
def test_binary_workbooks(load, book):
    records = load(book(CELLS), f"a.{book.__name__}", time="date")
    assert (records.ids, records.texts) == (["007", "008"], ["the café was closed", "prices rose again"])
    assert records.metadata["date"].tolist() == ["2020-03-04", "2021-12-25 12:00:00"]


@pytest.mark.parametrize("book", [xlsx, ods, stray(xls), stray(xlsb)])
def test_a_stray_cell(load, book):
    assert len(load(book(100, 20), "book", header=False, text="1")) > 1
    with pytest.raises(InputError, match="limit of 5,000,000 cells"):
        load(book(65_000, 255), "book")


def test_a_record_that_is_too_short_for_its_kind(load):
    with zipfile.ZipFile(io.BytesIO(xlsb(CELLS))) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"\xe9\x04\x04", b"\xe9\x04\0\1\3"))
    with pytest.raises(InputError, match="damaged"):
        load(file.getvalue(), "a.xlsb")


def test_ids_keep_the_zeros_that_their_format_shows(load):
    assert load(padded_xlsx(), "a.xlsx").ids == list(PADDED.values())
    assert load(padded_xls(), "a.xls").ids == list(PADDED.values())
    assert load(padded_ods(), "a.ods").ids == ["007", "12"]


def test_a_small_sheet_under_the_same_names_is_not_left_out(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, n_rows in (("2023", 20), ("2024", 2)):
            pd.DataFrame({"id": range(n_rows), "text": "the harbour was closed"}).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match=r"2023, 2024.*--sheet all"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("book", [lambda: xls(CELLS), lambda: xlsb(CELLS), padded_xls, padded_xlsx, padded_ods])
def test_a_damaged_workbook_is_read_or_refused(fuzz, read, book):
    _, results = fuzz("book", book(), read, 40)
    assert all(len(records.ids) == len(records.texts) for records in results)
