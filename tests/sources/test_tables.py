"""Rows are never dropped, merged or shifted in silence, and the right columns are chosen."""

import json
from datetime import datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dpgm.errors import InputError

A, B, C = "the harbour was closed all winter", "prices rose again in the spring", "a new school opened by the river"


@pytest.mark.parametrize(
    "texts",
    [
        [f'"{A}', B, C],
        [f'"{A}', B, f'{C}"'],
        [f'"Well," {A}', f'{B} 5" wide', C],
        [f"'tis {A}", f"{B} of the boys'", f"#{C}"],
        [A, "", C],
    ],
)
@pytest.mark.parametrize("header", ["", "id\tlabel\ttext\n"])
def test_stray_quotes_between_tabs_are_text(load, texts, header):
    records = load(header + "".join(f"d{n}\t1914\t{text}\n" for n, text in enumerate(texts)), "input.txt")
    assert (records.ids, records.texts) == (["d0", "d1", "d2"], texts)
    assert records.metadata["label"].tolist() == ["1914"] * 3


def test_mallet_lines_with_spaces(load):
    records = load(f"d1 port {A}\nd2 port {B}\nd3 town {C}\nd4 town\n", "input.txt")
    assert (records.ids, records.texts) == (["d1", "d2", "d3", "d4"], [A, B, C, ""])
    assert load(f"x a {A}", "input.txt", format="mallet").texts == [A]


def test_a_tab_inside_mallet_text(load):
    records = load(f"d1\tx\t{A}\nd2\tx\t{B}\t{C}\nd3\ty\t{C}\n", "input.txt")
    assert records.texts[1].split() == f"{B} {C}".split()


def test_an_unclosed_quote_does_not_swallow_rows(load):
    records = load(f'id,text\n1,"{A}\n2,{B}\n3,"{C}, at last"\n')
    assert records.texts == [f'"{A}', B, f"{C}, at last"]
    assert "stray quotes" in records.warnings[0]


def test_an_unclosed_quote_among_broken_lines_is_refused(load):
    with pytest.raises(InputError, match=r"line 4: .* quote"):
        load(f'id,text\n1,"{A}\n{B}"\n2,"{C}\n')


def test_a_quoted_cell_that_looks_like_rows_is_reported(load):
    records = load(f'id,text\n1,"{A}\n2,{B}"\n3,{C}\n')
    assert records.ids == ["1", "3"]
    assert "line 2" in records.warnings[0]


def test_an_unquoted_comma_in_the_last_column_is_kept(load):
    records = load(f"id,year,text\n1,1990,{A}\n2,1991,{B}\n3,1992,{C}, and more\n")
    assert records.texts == [A, B, f"{C}, and more"]
    assert "line 4" in records.warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        f"author,text\nAda,{A}\nSmith, John,{B}\nBo,{C}\n",
        f"id,text,year\n1,{A},1990\n2,{B}, too,1991\n3,{C},1992\n",
        f"id,text,note\n1,{A},\n2,{B}, too,\n3,{C},\n",
    ],
)
def test_a_row_that_may_be_shifted_is_refused(load, content):
    with pytest.raises(InputError, match="line 3, has"):
        load(content)


def test_a_short_row_is_kept_and_reported(load):
    records = load(f"id,text,year\n1,{A},1990\n2,{B}\n3,{C},1992\n")
    assert records.metadata["year"].tolist() == ["1990", "", "1992"]
    assert "line 3" in records.warnings[0]


@pytest.mark.parametrize("name", ["input.csv", "input.txt"])
def test_one_column(load, name):
    assert load(f'text\n"{A}, {B}"\n""\n{C}, unquoted\n', name).texts == [f"{A}, {B}", "", f"{C}, unquoted"]
    assert load(f"{A}, {B}\n{B}, {C}\n{C}, {A}\n", name).texts == [f"{A}, {B}", f"{B}, {C}", f"{C}, {A}"]


def test_a_document_a_line(load):
    lines = [f"Text, as we know, says {A}", f'"{B}', "", f"\t{C}", "1990 was cold", f"# {A}"]
    assert load("\n".join(lines) + "\n\n", "input.txt").texts == [line.strip() for line in lines]
    assert load(f"{A}\n\n{B}\n\n{C}\n", "input.txt").texts == [A, B, C]
    assert load(f"{A}\n{B}", "input.txt", format="document").texts == [f"{A}\n{B}"]


@pytest.mark.parametrize(
    "content",
    [
        f"1,{A}\n2,{B}\n3,{C}\n",
        f"ham;{A}\nspam;{B}\nham;{C}\n",
        f"{A},2020-01-01\n{B},2020-01-02\n{C},2020-01-03\n",
        f"Old letters,,\n,,\n1,1914,{A}\n2,1914,{B}\n3,1914,{C}\n",
        f"# Source: archive\n1\t{A}\n2\t{B}\n3\t{C}\n",
        f"Letters of 1914\n\nd1\t1914\t{A}\nd2\t1914\t{B}\nd3\t1914\t{C}\n",
    ],
)
def test_no_header_loses_no_row(load, content):
    assert load(content).texts == [A, B, C]


@pytest.mark.parametrize("pattern", ['pos,"{}"', '"{}",pos', 'pos;"{}"'])
@pytest.mark.parametrize("name", ["input.csv", "input.txt"])
def test_no_header_over_quoted_prose(load, pattern, name):
    texts = [f"Well, {text}; so\nyes, {A}; so\nno, {B}; so" for text in (A, B, C)]
    assert load("\n".join(map(pattern.format, texts)), name).texts == texts


def test_a_header_of_unknown_names(load):
    content = f"Sprecher;Äußerung\nAda;{A}\nBo;{B}\n"
    assert load(content).texts == [A, B]
    assert load(content, header=False).texts == ["Äußerung", A, B]


def test_columns_that_pandas_numbered(load):
    assert load(pd.DataFrame([[5, A], [6, B]]).to_csv(index=False)).texts == [A, B]
    assert load(pd.Series([A, B]).to_csv()).texts == [A, B]


def test_row_names_as_r_writes_them(load):
    records = load(f'"year"\t"text"\n"a"\t1990\t"{A}"\n"b"\t1991\t"{B}"\n')
    assert (records.ids, records.texts, list(records.metadata)) == (["a", "b"], [A, B], ["year"])


def test_blank_and_repeated_names(load):
    records = load(f",note,note,,text\n#1,a,b,c,{A}\n#2,d,e,f,{B}\n")
    assert records.ids == ["#1", "#2"]
    assert records.metadata.to_dict("list") == {"note": ["a", "d"], "note_3": ["b", "e"], "column4": ["c", "f"]}


def test_a_very_long_cell(load):
    long = (A + ", ") * 100_000 + "end"
    assert load(f'id,text\n1,"{long}"\n2,{B}\n').texts == [long, B]


def test_books_in_cells_under_unknown_names(load):
    book = f"{A}, {B}\n" * 10_000 + "end"
    assert load("Nr;Buch;Jahr\n" + "".join(f'{n};"{book}";1990\n' for n in range(3))).texts == [book] * 3


def test_a_doubtful_first_row_is_kept_and_reported(load):
    content = f"Who you are,Tell us what happened.\nAda Lee,{A}\nBo Ng,{B}\n"
    assert "give --header" in load(content).warnings[0]
    assert load(content, header=True).texts == [A, B]


def test_a_header_of_phrases_over_codes(load):
    rows = "".join(f"a{n}f-9c2e,{text}\n" for n, text in enumerate((A, B, C)))
    assert load("Respondent code,Tell us in your own words what happened.\n" + rows).texts == [A, B, C]


def test_the_text_column_is_the_one_with_words(load):
    link = "https://example.org/" + "long-path/" * 30
    rows = "".join(f"{n},{link}{n},{'f3a9' * 40}{n},Short title {n},{text} {text}\n" for n, text in enumerate([A, B]))
    records = load("ticket_id,link,hash,heading,story\n" + rows)
    assert records.columns == {"text": ["story"], "id": "ticket_id", "time": None}


def test_equal_candidates_are_listed_and_can_be_joined(load):
    content = f"question,answer,year\n{A},{B},1990\n{C},NA,1991\n{B},{A},1992\n"
    with pytest.raises(InputError, match=r"question, answer.*--text"):
        load(content)
    for text in (["Question", "2"], "question,answer"):
        assert load(content, text=text).texts == [f"{A}\n\n{B}", C, f"{B}\n\n{A}"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no records"),
        ("id,text\n", {}, "no records"),
        ("id,year\n1,1990\n2,1991\n", {}, "running text"),
        (f"id,text\n1,{A}\n", {"text": "body"}, "no column 'body'.*id, text"),
        (f"id,text\n1,{A}\n", {"time": "date"}, "--time one of"),
        (f"id,text\n1,{A}\n", {"encoding": "klingon"}, "no encoding"),
        ("id,text\n1,é\n", {"encoding": "ascii"}, "is not ascii"),
        (f"id,text\n1,{A}\n", {"format": "excel"}, "--format must be"),
        (bytes(range(256)) * 8, {}, "is not text"),
        (b"\x1f\x8b\x08\x00broken", {}, "damaged"),
        (b"PK\x03\x04broken", {}, "damaged"),
        (b"PAR1\x15broken", {}, "damaged"),
        (b"\xd0\xcf\x11\xe0broken", {}, "damaged"),
    ],
)
def test_mistakes_get_a_plain_message(load, content, options, message):
    with pytest.raises(InputError, match=message):
        load(content, **options)


def test_a_missing_file(read, tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        read(tmp_path / "absent.csv")


def test_a_name_is_taken_literally_before_it_is_a_pattern(write, read, tmp_path):
    write("a1.csv", f"text\n{A}"), write("a2.csv", f"text\n{B}")
    assert read(write("a[12].csv", f"text\n{C}")).texts == [C]
    assert read(tmp_path / "a?.csv").texts == [A, B]


def test_json_keeps_numbers_as_typed_and_flattens_objects(load):
    lines = [
        '{"id": 12345678901234567890, "price": 1.10, "user": {"name": "Ada"}, "text": "half an emoji \\ud83d"}',
        '{"id": 2, "ok": true, "text": ["a", "list", "of words"]}',
        '{"id": 3, "text": null}',
    ]
    records = load("\n".join(lines), "input.jsonl")
    assert records.ids == ["12345678901234567890", "2", "3"]
    assert records.texts == ["half an emoji \ufffd", "a list of words", ""]
    expected = {"price": ["1.10", "", ""], "user.name": ["Ada", "", ""], "ok": ["", "true", ""]}
    assert records.metadata.to_dict("list") == expected


@pytest.mark.parametrize(
    "value",
    [[A, B], {"x": A, "y": B}, [A.split(), B.split()], [["id", "text"], [1, A], [2, B]], {"texts": [A, B]}],
)
def test_json_layouts(load, value):
    assert load(json.dumps(value), "input.json").texts == [A, B]


@pytest.mark.parametrize("line", [1, 2, 3])
def test_a_malformed_json_line_is_named(load, line):
    lines = [json.dumps({"text": text}) for text in (A, B, C)]
    lines[line - 1] = lines[line - 1][:-5]
    with pytest.raises(InputError, match=f"line {line}, is not valid JSON"):
        load("\n".join(lines) + "\n", "input.jsonl")


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_the_sheet_with_the_text_is_found(workbook, read):
    rows = [["id", "when", "text"], [1, datetime(2020, 1, 2), A], [2, datetime(2020, 3, 4, 5, 6), B]]
    records = read(workbook(Notes=[["Draft only"]], Letters=rows), time="when")
    assert (records.ids, records.texts) == (["1", "2"], [A, B])
    assert records.times.astype(str).tolist() == ["2020-01-02T00:00:00", "2020-03-04T05:06:00"]
    assert "Notes left out" in records.warnings[0]


def test_equal_sheets_are_listed_and_can_be_chosen(workbook, read):
    path = workbook(North=[["text"], [A]], South=[["Text"], [B]])
    with pytest.raises(InputError, match=r"North, South.*--sheet"):
        read(path)
    with pytest.raises(InputError, match="no sheet 'East'"):
        read(path, sheet="East")
    assert read(path, sheet="south").texts == [B]
    both = read(path, sheet="all")
    assert (both.texts, both.metadata["sheet"].tolist()) == ([A, B], ["North", "South"])


def test_typed_columns_keep_their_types_and_digits(read):
    table = pa.table({"id": [2**60 + 1, None], "score": [0.5, 1.5], "text": [["many", "words"], None]})
    records = read(table)
    assert (records.ids, records.texts) == ([str(2**60 + 1), ""], ["many words", ""])
    assert records.metadata["score"].tolist() == [0.5, 1.5]


@pytest.mark.parametrize("series", [pd.Series([A, None]), pl.Series([A, None]), pa.chunked_array([[A, None]])])
def test_a_single_series(read, series):
    assert read(series).texts == [A, ""]
