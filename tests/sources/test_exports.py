"""Files as particular programs and services write them."""

import json
import textwrap

import openpyxl
import pandas as pd
import pytest

from dpgm.errors import InputError

A, B, C = "the harbour was closed all winter", "prices rose again in the spring", "a new school opened by the river"
IDS = ["01", "02", "03"]
OBJECTS = [{"id": id, "text": text} for id, text in zip(IDS, (A, B, C), strict=True)]


def each(pattern):
    return "".join(pattern.format(**item) + "\n" for item in OBJECTS)


def json_lines(*values):
    return "\n".join(map(json.dumps, values))


EXPORTS = {
    "r.txt": '"id" "text"\n' + each('"r{id}" "{id}" "{text}"'),
    "zeros.csv": "id,text\n" + each('="{id}",{text}'),
    "one column.csv": '"id,year,text"\n' + each('"{id},1990,""{text}"""'),
    "qualtrics.csv": "StartDate,ResponseId,Q1\nStart Date,Response ID,Say why\n" + each("2020-01-01,{id},{text}"),
    "surveymonkey.csv": "Respondent ID,Any comments?\n,Open-Ended Response\n" + each("{id},{text}"),
    "zotero.csv": "Key,Abstract Note\n" + each("{id},{text}"),
    "scopus.csv": "Abstract,References,EID\n" + each("{text}," + "Some Journal of {text} " * 20 + ",{id}"),
    "pages.jsonl": json_lines({"data": OBJECTS[:2], "meta": {}}, {"data": OBJECTS[2:]}, {"data": [], "next": None}),
    "lists.json": json_lines(OBJECTS[:2], OBJECTS[2:]),
    "tweets.js": "window.YTD.tweets.part0 = " + json.dumps([{"tweet": item} for item in OBJECTS], indent=1),
    "mongo.json": json_lines(*({"_id": {"$oid": item["id"]}, "text": item["text"]} for item in OBJECTS)),
    "reddit.json": json_lines(*({"id": o["id"], "selftext": o["text"], "selftext_html": o["text"]} for o in OBJECTS)),
    "tickets.json": json_lines(*({"id": o["id"], "comments": [{"by": "Ada", "body": o["text"]}]} for o in OBJECTS)),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export(load, name):
    records = load(EXPORTS[name], name)
    assert (records.ids, records.texts) == (IDS, [A, B, C])


def test_a_record_with_a_list_is_not_a_page(load):
    orders = [{"complaint": text, "items": [{"sku": 1}, {"sku": 2}]} for text in (A, B)]
    assert load(json_lines(*orders), "a.jsonl").texts == [A, B]


def test_a_nested_column_by_its_last_name(load):
    content = json_lines({"post": {"text": A, "year": 1990}}, {"post": {"text": B, "year": 1991}})
    assert load(content, "a.jsonl", time="year").times.tolist() == [1990, 1991]


def test_a_question_heads_its_answers(load):
    assert load("What did you think of the service this year?\n" + each("{text}")).texts == [A, B, C]


def test_a_table_in_one_column_of_a_sheet(read, tmp_path):
    book = openpyxl.Workbook()
    for line in ("id;text\n" + each("{id};{text}")).splitlines():
        book.active.append([line])
    book.save(tmp_path / "a.xlsx")
    records = read(tmp_path / "a.xlsx")
    assert (records.ids, records.texts) == (IDS, [A, B, C])


def test_a_stray_quote_spoils_no_other_cell(load):
    records = load(f'"id","author","text"\n"01","Bo","{A}"\n"02","Ng, Al","{B}')
    assert (records.ids, records.metadata["author"].tolist()) == (["01", "02"], ["Bo", "Ng, Al"])


@pytest.mark.parametrize("line", ["{id}\t{text}", "{id},{text}", '{{"id": "{id}", "text": "{text}"}}'])
def test_an_export_in_several_text_files(write, read, line):
    header = "" if '"' in line else line.format(id="id", text="text") + "\n"
    paths = [write(f"parts/{number}.txt", header + each(line)) for number in (1, 2)]
    assert read(paths).texts == read(paths[0].parent).texts == [A, B, C] * 2


def test_documents_with_a_heading_are_not_tables(write, read):
    paths = [write(f"letters/{number}.txt", f"Title\tLetters\n{A}\n{B}\n") for number in (1, 2)]
    assert len(read(paths)) == len(read(paths[0].parent)) == 2


def test_a_wrapped_book_is_read_by_paragraph(load):
    paragraphs = [textwrap.fill(f"{text}, and " * 9 + "so on.", 70) for text in (A, B, C)]
    book = "\n\n".join(paragraphs)
    assert load(book, "book.txt").texts == paragraphs
    assert load(book, "book.txt", format="lines").texts == book.splitlines()
    titles = [f"{A} and {B}"] * 8 + ["", f"{A} and {C}"]
    assert load("\n".join(titles), "titles.txt").texts == titles


def test_a_folder_of_counts_is_not_read_as_documents(write, read):
    write("kos/vocab.kos.txt", "a\nb\n")
    with pytest.raises(InputError, match=r"Give the file docword\.kos\.txt"):
        read(write("kos/docword.kos.txt", "1\n2\n1\n1 1 2\n").parent)


def test_what_only_looks_readable_is_refused(load, read, tmp_path):
    with pytest.raises(InputError, match="HTML or XML"):
        load(f"<html><table><tr><td>{A}</td></tr></table></html>", "report.xls")
    pd.DataFrame(OBJECTS).to_pickle(tmp_path / "a.pkl")
    with pytest.raises(InputError, match="does not read"):
        read(tmp_path / "a.pkl")
