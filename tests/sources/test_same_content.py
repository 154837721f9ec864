"""One small table, saved in every ordinary way, gives the same ids, texts and dates."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

HEADER = ["id", "date", "score", "text"]
ROWS = [
    ["001", "2020-01-13", "1.10", "Café au lait, with sugar; she didn’t want tea"],
    ["002", "2020-02-25", "NA", 'He said "hello" to the Müller family\nand left for the station'],
    ["003", "2021-03-04", "12345678901234567890", ""],
    ["004", "2021-12-01", "4", "# Trains run late when x < 3 & y > 5, says the naïve reader"],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def delimited(rows=(HEADER, *ROWS), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def saved(method, **options):
    file = io.BytesIO()
    getattr(FRAME, method)(file, **options)
    return file.getvalue()


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


CSV = delimited()
OBJECTS = FRAME.to_dict("records")
FORMS = {
    "plain.csv": CSV,
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "commas.tsv": CSV,
    "bars.txt": delimited(delimiter="|"),
    "no extension": CSV,
    "CAPITALS.CSV": CSV,
    "it's [a] copy (2).csv": CSV,
    "quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "backslashes.csv": CSV.replace('""hello""', r"\"hello\""),
    "spaced.csv": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "mixed ends.csv": CSV.replace("\n", "\r\n", 2).rstrip(),
    "empty rows.csv": "\n" + delimited([HEADER, ROWS[0], [], ["  "], [""] * 4, *ROWS[1:], [""] * 4, []]),
    "title.csv": "Survey of readers\n\n" + CSV,
    "padded title.csv": "Survey of readers,,,\nExported,2024-05-06,,\n,,,\n" + CSV,
    "groups.csv": "About,,Answers,\n" + CSV,
    "declared.csv": "sep=;\n" + delimited(delimiter=";"),
    "units.csv": delimited([HEADER, ["", "", "(points)", ""], *ROWS]),
    "totals.csv": CSV + "Total,,5.1,\n",
    "joined.csv": delimited([HEADER, *ROWS[:2]]) + "\ufeff" + delimited([HEADER, *ROWS[2:]]),
    "qualtrics.csv": delimited([HEADER, ["Who", "When", "How good?", "Say why"], ['{"ImportId":"x"}'] * 4, *ROWS]),
    "names.csv": delimited([[" ID", "Date ", "score", " TEXT "], *ROWS]),
    "reversed.csv": delimited([row[::-1] for row in (HEADER, *ROWS)]),
    "trailing.csv": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "decomposed.csv": unicodedata.normalize("NFD", CSV),
    "missing.csv": CSV.replace("890,\n", "890,NA\n"),
    "html.csv": CSV.replace("Trains", "<b>Tr</b>ains").replace("é", "&eacute;").replace("< 3 &", "&lt; 3 &amp;"),
    **{f"{name}.csv": CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.csv.xz": lzma.compress(CSV.encode()),
    "packed.bz2": bz2.compress(CSV.encode()),
    "packed.zip": zipped("table.csv", CSV),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "lines.json": "\r\n".join(json.dumps(item, ensure_ascii=False) for item in OBJECTS).encode("utf-16"),
    "one after another.json": "\n".join(json.dumps(item, indent=2) for item in OBJECTS),
    "wrapped.json": json.dumps({"message": "all is well", "result": {"items": OBJECTS}}, indent=1),
    "columns.json": json.dumps(FRAME.to_dict("list")),
    "json.txt": json.dumps(OBJECTS),
    **{f"{way}.json": FRAME.to_json(orient=way) for way in ("records", "columns", "index", "split", "table")},
    "book.xlsx": saved("to_excel", index=False, startrow=2, startcol=1),
    "book.ods": saved("to_excel", index=False, engine="odf"),
    "book named.csv": saved("to_excel", index=False),
    "table.parquet": saved("to_parquet"),
}
FORMS["index.json"] = FRAME.set_index("id").to_json(orient="index")


def assert_is_the_table(records):
    assert records.ids == [row[0] for row in ROWS]
    assert records.texts == [row[3] for row in ROWS]
    assert records.metadata["score"].tolist() == [row[2] for row in ROWS]
    np.testing.assert_array_equal(records.times, np.array([row[1] for row in ROWS], "datetime64[s]"))


@pytest.mark.parametrize("name", FORMS)
def test_every_saved_form(load, name):
    assert_is_the_table(load(FORMS[name], name, time="date"))


@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl", "packed.csv.gz", "book.xlsx"])
def test_standard_input(read, monkeypatch, name):
    data = FORMS[name]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data.encode() if isinstance(data, str) else data)))
    assert_is_the_table(read("-", time="date"))


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.set_index("id"),
        FRAME.set_axis([7, 3, 3, 1]).assign(date=pd.to_datetime(FRAME["date"]).to_numpy()),
        pl.from_pandas(FRAME).with_columns(pl.col("date").str.to_date()),
        pa.Table.from_pandas(FRAME.replace("", None)),
    ],
)
def test_tables_in_memory(read, table):
    assert_is_the_table(read(table, time="date"))


def test_several_inputs_in_several_formats(write, read):
    first = write("a.csv", delimited([["ID", "Date", "score", "Body"], *ROWS[:2]]))
    second = write("b.jsonl", json.dumps(OBJECTS[2]))
    records = read([first, second, FRAME[3:]], time="date")
    assert_is_the_table(records)
    assert records.metadata["source"].tolist() == [str(first), str(first), str(second), "table 3"]
    assert list(records.files) == [first, second]


def test_a_clean_file_gives_no_warning(load):
    assert load(CSV, time="date").warnings == []


def test_rows_left_out_are_named(load):
    assert "Survey of readers" in load(FORMS["title.csv"]).warnings[0]


@settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    texts=st.lists(st.text("ab é中,;|\"'\n#\\>", max_size=30).map(str.strip), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(load, texts, delimiter, quoting, encoding):
    ids = [f"{number:03}" for number in range(len(texts))]
    content = delimited([["id", "text"], *zip(ids, texts, strict=True)], delimiter=delimiter, quoting=quoting)
    records = load(content.encode(encoding))
    assert (records.ids, records.texts) == (ids, texts)


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("今日は天気がいいので、公園へ散歩に行きましょう。", ["cp932", "utf-8", "utf-16"]),
        ("今天天气很好，我们一起去公园散步吧。", ["gbk", "utf-8"]),
        ("今天天氣很好，我們一起去公園散步吧。", ["big5", "utf-8"]),
        ("ذهب الولد إلى المدرسة في الصباح الباكر", ["cp1256", "utf-8"]),
        ("วันนี้อากาศดีมาก เราไปเดินเล่นที่สวนกันเถอะ", ["cp874", "utf-8"]),
        ("Сегодня хорошая погода, пойдём гулять в парк", ["cp1251", "utf-16-le"]),
        ("Zażółć gęślą jaźń, to jest bardzo dobra książka", ["cp1250"]),
    ],
)
def test_other_scripts_and_their_code_pages(load, text, encodings):
    for encoding in encodings:
        records = load(delimited([["nr", "kind", "c"], ["1", "news", text], ["2", "sport", text[2:]]]).encode(encoding))
        assert records.texts == [text, text[2:].strip()]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_far_into_the_file(load, encoding):
    content = "id,text\n" + "1,the plain words of an ordinary row\n" * 10_000 + "2,Grüße aus Köln\n"
    assert load(content.encode(encoding)).texts[-1] == "Grüße aus Köln"


@pytest.mark.parametrize(("n_rows", "encoding"), [(2000, None), (1, "utf-8")])
def test_a_damaged_byte_does_not_garble_the_rest(load, n_rows, encoding):
    records = load(b"text\n" + n_rows * "Grüße aus Köln\n".encode() + b"cut short \xc3\n", encoding=encoding)
    assert records.texts[-2:] == ["Grüße aus Köln", "cut short \ufffd"]
    assert "damaged" in records.warnings[0]
