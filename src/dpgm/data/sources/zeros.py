"""Zeros that only a cell's format shows, as in 007. calamine reads no formats, so they are looked up here."""

import html
import io
import re
import zipfile

from dpgm.data.sources.content import read_member

_STYLES = "xl/styles.xml"
_NUMBER_FORMAT = re.compile(rb"<numFmt [^<>]*>")
# A format such as 00000, 000\-00 or "P"000, and one sign or quoted run of it.
_PADDED, _SIGN = re.compile(r'(?:"[^"]*"|\\.|[-0])*00'), re.compile(r'"([^"]*)"|\\(.)|(.)')
_XLSX_NUMBER = re.compile(rb'<c (r="\w+" s="(\d+)")(?: t="n")?>(?:<f[^<]*(?:</f>)?)?<v>(\d{1,15})</v>')
_ODS_PADDED = re.compile(rb'<table:table-cell [^<>]*value-type="float"[^<>]*>(?=\s*<text:p>0\d[\d-]*<)')


def with_shown_zeros(archive: zipfile.ZipFile, sheets: dict[str, bytes], name: str) -> bytes | None:
    """Return the workbook anew, if the XML of its `sheets` has such cells."""
    formats = _padded_formats(read_member(archive, _STYLES, name)) if _STYLES in archive.namelist() else {}

    def as_text(cell: re.Match[bytes]) -> bytes:
        if cell[2] not in formats:
            return cell[0]
        return b'<c %s t="str"><v>%s</v>' % (cell[1], html.escape(_shown(cell[3].decode(), formats[cell[2]])).encode())

    def as_shown(cell: re.Match[bytes]) -> bytes:
        return re.sub(rb' office:value="[^"]*"', b"", cell[0]).replace(b'"float"', b'"string"')

    mended = {
        part: _XLSX_NUMBER.sub(as_text, xml) if formats else _ODS_PADDED.sub(as_shown, xml)
        for part, xml in sheets.items()
    }
    if mended == sheets:
        return None
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for part in dict.fromkeys(archive.namelist()):
            copy.writestr(part, mended.get(part) or read_member(archive, part, name))
    return file.getvalue()


def shown_in_xls(data: bytes, sheets: list[str]) -> dict[tuple[str, int, int], str]:
    """Return such cells of Excel's older format, by their sheets, rows and columns."""
    import xlrd

    how = {"formatting_info": True, "on_demand": True, "ragged_rows": True, "logfile": io.StringIO()}
    with xlrd.open_workbook(file_contents=data, **how) as book:
        codes = (book.format_map[style.format_key].format_str or "" for style in book.xf_list)
        formats = {style: code for style, code in enumerate(codes) if _PADDED.fullmatch(code)}
        return {
            (name, row, column): _shown(f"{cell.value:.0f}", formats[cell.xf_index])
            for name in (sheets if formats else ())
            for row, cells in enumerate(book.sheet_by_name(name).get_rows())
            for column, cell in enumerate(cells)
            if cell.xf_index in formats and cell.ctype == xlrd.XL_CELL_NUMBER and cell.value == abs(cell.value) // 1
        }


def _padded_formats(styles: bytes) -> dict[bytes, str]:
    """Map the number of each style that pads a number with zeros to its format."""

    def attribute(tag: bytes, name: bytes) -> str:
        found = re.search(rb' %s="([^"]{1,100})"' % name, tag)
        return html.unescape(found[1].decode(errors="replace")) if found else ""

    codes = {attribute(tag, b"numFmtId"): attribute(tag, b"formatCode") for tag in _NUMBER_FORMAT.findall(styles)}
    tags = re.findall(rb"<xf\b[^<>]*>", styles.partition(b"<cellXfs")[2].partition(b"</cellXfs")[0])
    used = (codes.get(attribute(tag, b"numFmtId"), "") for tag in tags)
    return {b"%d" % style: code for style, code in enumerate(used) if _PADDED.fullmatch(code)}


def _shown(number: str, code: str) -> str:
    """Put a digit in the place of each zero. The first takes those that are left over."""
    signs = _SIGN.findall(code)
    n_places = signs.count(("", "", "0"))
    digits = number.zfill(n_places)
    runs = iter([digits[: len(digits) - n_places + 1], *digits[len(digits) - n_places + 1 :]])
    return "".join(next(runs) if sign[2] == "0" else "".join(sign) for sign in signs)
