"""CSV and its kin. No row is dropped, merged or shifted in silence."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from dpgm.data.sources import limits
from dpgm.data.sources.columns import COMMON_NAMES, TEXT_NAMES, count_words
from dpgm.data.sources.content import Content
from dpgm.data.sources.grid import SAMPLE_ROWS, Row, filled, find_header, first_record, grid_table, is_value
from dpgm.data.sources.job import Job, listing
from dpgm.data.sources.lines import MALLET_COLUMNS
from dpgm.data.sources.table import Table, name_key
from dpgm.errors import InputError

_DELIMITERS = "\t;,|"  # the first wins a tie: a file with decimal commas splits evenly at those too
_SAMPLE_CHARACTERS = 10_000_000
_DECLARATION = re.compile(r'"?sep=([^"\n])"?\n')  # a first line for Excel
Numbered = list[tuple[int, Row]]  # each row with the number of its first line


def find_delimiter(content: Content) -> str | None:
    """Return the delimiter that makes the best table, or None if the lines are not split into cells."""
    if given := content.job.options.delimiter:
        given = "\t" if given in ("tab", "\\t") else given
        if len(given) != 1 or given in '"\r\n':
            raise InputError(f"--delimiter must be one character or 'tab', not {given!r}.")
        return given
    sample = _first_rows(content)
    if declared := _DECLARATION.match(sample):
        return declared[1]
    if re.match(r'"[\w.]+"( "[\w.]+")+\n', sample):  # the header of R's write.table
        return " "
    scores = {delimiter: _score(sample, delimiter, content) for delimiter in _DELIMITERS if delimiter in sample}
    return max((delimiter for delimiter in scores if scores[delimiter]), key=scores.__getitem__, default=None)


def _first_rows(content: Content) -> str:
    """Return the start of the text, up to a line end outside quotes: a cell may hold a whole book."""
    lines, rows, quotes, size = [], 0, 0, 0
    for line in content.open():
        lines.append(line[:_SAMPLE_CHARACTERS])
        quotes, size = quotes + line.count('"'), size + len(line)
        rows += quotes % 2 == 0
        if size > _SAMPLE_CHARACTERS or (quotes % 2 == 0 and rows >= (SAMPLE_ROWS if size < 500_000 else 10)):
            break
    return "".join(lines)


def _score(sample: str, delimiter: str, content: Content) -> float:
    """Rate a delimiter by how evenly it splits the rows, and by the header it reveals. Zero rules it out."""
    quoted = list(islice(_reader(io.StringIO(sample), delimiter, strict=False), SAMPLE_ROWS))
    header, evidence = find_header(quoted, content.job)
    if header is not None and evidence >= 3:
        names, evenness = quoted[header], _evenness(quoted[header:])
        if len(names) > 1 and (evenness > 0.9 or (evidence >= 5 and count_words(names) <= 2 * len(names))):
            return 1 + evenness + min(evidence, 50) / 100
        if len(names) == 1 and evidence >= 5 and _evenness(quoted[header + 1 :]) < 1:
            return 0
    split = [line.split(delimiter) for line in sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
    evenness = max(_evenness(quoted), _evenness(split) if delimiter == "\t" and _evenness(quoted) else 0)
    if delimiter == "\t":  # prose has tabs only as indents
        return evenness if evenness > 0.5 and any(row[0].strip() for row in split if len(row) > 1) else 0
    # In prose, a comma has words before it and a space after it. One within quotes says nothing.
    spaced = islice(csv.reader(io.StringIO(sample), delimiter=delimiter), SAMPLE_ROWS)
    cut = [row for row in spaced if len(row) > 1]
    is_prose = 2 * sum(row[1][:1] == " " and not is_value(row[0]) for row in cut) > len(cut)
    if evenness <= 0.7 or (is_prose and evidence < 2 and f'"{delimiter} "' not in sample):
        return 0
    # A wrong delimiter leaves the true one's quotes inside its cells.
    return evenness - (0.02 if any(cell.count('"') % 2 for row in quoted for cell in row) else 0.01)


def _evenness(rows: list[Row]) -> float:
    """Return the share of rows that have the commonest number of cells, above one."""
    widths = Counter(len(row) for row in rows if filled(row))
    return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool = True, escape: str | None = None) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_CHARACTERS))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict, escapechar=escape)


def read_delimited(content: Content, delimiter: str | None) -> Table:
    """Read a table; without a delimiter, one of a single column."""
    numbered = _parse(content, delimiter or "\x1f")
    rows = [row if any(map(str.strip, row)) or row == [""] else [] for _, row in numbered]
    if _DECLARATION.match(content.head()):
        rows[0] = []
    header, _ = find_header(rows, content.job)
    if delimiter:
        _even_out(rows, [line for line, _ in numbered], header, delimiter, content)
    table = grid_table(rows, content.name, content.job)
    if header is None and delimiter == "\t" and len(table.columns) == 3:
        ids = next(iter(table.columns.values()))
        if len(set(ids)) == len(ids) and not any(" " in cell for cell in ids) and _ends_with_text(rows, 3):
            return Table(content.name, dict(zip(MALLET_COLUMNS, table.columns.values(), strict=True)))
    return table


def _parse(content: Content, delimiter: str) -> Numbered:
    """Read quotes by the CSV standard, unless they only make sense as part of the text."""
    try:
        rows = _parse_quoted(content, delimiter)
    except limits.LimitError:
        raise
    except InputError:
        if '\\"' in content.open().read():
            with suppress(InputError):
                return _parse_quoted(content, delimiter, escape="\\")
        if not (by_line := _parse_lines(content, delimiter)):
            raise
        if delimiter != "\t":  # files with tabs seldom use quotes at all
            content.job.warnings.append(f"{content.name} has stray quotes, so each line was read as one row.")
        return by_line
    # Two stray quotes can be valid CSV and swallow the rows between them. Then every line is a whole row.
    line = next((line for line, row in rows if any("\n" in cell for cell in row)), None)
    if line is None or not (by_line := _parse_lines(content, delimiter)):
        return rows
    width = Counter(len(row) for _, row in rows if row).most_common(1)[0][0]
    if width == 1 or not all(len(row) >= width and row[0] for _, row in by_line[line - 1 :] if row):
        return rows
    if delimiter == "\t":
        content.job.warnings.append(f"{content.name}, line {line:,}: a quote that stays open was read as text.")
        return by_line
    if all(is_value(row[0]) for _, row in by_line[line:] if row):
        content.job.warnings.append(
            f"{content.name}, line {line:,}: a quoted cell runs over lines that look like rows. "
            "If they are, remove the stray quote."
        )
    return rows


def _parse_quoted(content: Content, delimiter: str, escape: str | None = None) -> Numbered:
    reader = _reader(content.open(), delimiter, escape=escape)
    rows, line = [], 1
    has_empty_cells = re.search(rb'"\0?"', content.data)  # or else [""] is a line of spaces
    try:
        for row in reader:
            rows.append((line, row if row != [""] or has_empty_cells else []))
            line = reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.long_document(f"{content.name}, line {line:,},") from None
        raise InputError(
            f"{content.name}, line {line:,}: a cell opens with a quote that does not close at its end, so the rows "
            'cannot be told apart. Put the whole cell in quotes, and write each quote within it as "".'
        ) from None
    return rows


def _parse_lines(content: Content, delimiter: str) -> Numbered:
    """Take each line for a row, with stray quotes as text. Return nothing if some line is then short of cells."""
    rows, width = [], 0
    end = re.escape(delimiter)
    cell = re.compile(rf'{end}(?: *+"((?:[^"]|"")*+)"(?={end}|$)|([^{end}]*))')
    for number, line in enumerate(content.open(), 1):
        try:
            row = next(_reader([line], delimiter)) if line.strip() else []
        except csv.Error:
            row = [quoted.replace('""', '"') or bare for quoted, bare in cell.findall(delimiter + line.rstrip("\n"))]
        if row and len(row) < width:
            return []
        width = width or (len(row) if len(row) > 1 else 0)
        rows.append((number, row))
    return rows


def _even_out(rows: list[Row], lines: list[int], header: int | None, delimiter: str, content: Content) -> None:
    """Mend the rows that have too many cells, where that is safe, and report those with too few."""
    start = first_record(rows, header)
    widths = Counter(len(row) for row in islice(rows, start, None) if row)
    if not widths:
        return
    width = widths.most_common(1)[0][0] if header is None else len(rows[header])
    if set(widths) == {width}:
        return
    body = [(line, row) for line, row in islice(zip(lines, rows, strict=True), start, None) if row]
    if header is not None and set(widths) == {width + 1} and _has_row_names(body, delimiter, content):
        rows[header].insert(0, "")
        return
    # An empty cell too many is a stray delimiter, unless it may be the last column's own, pushed along.
    usual = max(width, widths.most_common(1)[0][0])
    may_be_pushed = any(len(row) == width and not row[-1] for _, row in body)
    long = [
        (line, row)
        for line, row in body
        if any(map(str.strip, row[width:])) or (may_be_pushed and len(row) > usual and row[width - 1])
    ]
    ends_with_text = bool(long) and _ends_with_text(rows[start:], width)
    for line, row in long:
        if not (ends_with_text and ((header is None and delimiter == "\t") or all(map(is_value, row[: width - 1])))):
            raise InputError(
                f"{content.name}, line {line:,}, has {len(row)} cells where the table has {width} columns. "
                f"Put quotes around any cell that holds {delimiter!r}."
            )
        row[width - 1 :] = [f"{delimiter} ".join(row[width - 1 :])]
    if long:
        content.job.warnings.append(
            f"{content.name}: an unquoted {delimiter!r} was kept as part of the last column on line "
            f"{listing(line for line, _ in long)}."
        )
    if short := [line for line, row in body if len(row) < width]:
        content.job.warnings.append(
            f"{content.name}: fewer than {width} cells on line {listing(short)}; the last ones were left empty. "
            "A text that runs over several lines needs quotes around it."
        )


def _has_row_names(body: Numbered, delimiter: str, content: Content) -> bool:
    """R's write.table starts each row with its name, and gives that column no header."""
    is_unique = len({row[0] for _, row in body}) == len(body)
    return is_unique and any(row[-1] for _, row in body) and (delimiter == "\t" or content.head(1) == '"')


def _ends_with_text(rows: list[Row], width: int) -> bool:
    sample = rows[:SAMPLE_ROWS]
    before = count_words(cell for row in sample for cell in row[: width - 1])
    return count_words(cell for row in sample for cell in row[width - 1 :]) > before


def has_header(content: Content) -> bool:
    """Is the first line a name such as "text", and so the header of a one-column table?"""
    return name_key(content.head().partition("\n")[0].strip('"')) in TEXT_NAMES


def is_table(content: Content) -> bool:
    """Is the text plainly a table: even rows under a header such as "id;year;text", or tabs on every line?"""
    lines = [line for line in content.head(100_000).split("\n")[:-1] if line.strip()]
    for delimiter in _DELIMITERS if lines else ():
        has_names = any(name_key(name.strip(' "')) in COMMON_NAMES for name in lines[0].split(delimiter))
        if has_names and f"{delimiter} " not in lines[0]:
            rows = list(_reader(lines, delimiter, strict=False))
            if len(rows) > 1 and len(rows[0]) > 1 and _evenness(rows) > 0.7:
                return True
    return len(lines) > 1 and all("\t" in line.lstrip() for line in lines)


def split_column(table: Table, job: Job) -> Table:
    """Split a table that lies in one column, as when a spreadsheet opened it with the wrong delimiter."""
    if len(table.columns) != 1 or job.options.delimiter:
        return table
    ((name, cells),) = table.columns.items()
    lines = cells if name == "column1" else [name, *cells]
    if not lines or not re.search("[,;|]", lines[0]):
        return table
    content = Content(table.name, "\n".join([*lines, ""]).encode(), job)
    content.encoding = "utf-8"
    return read_delimited(content, find_delimiter(content)) if is_table(content) else table
