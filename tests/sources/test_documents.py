"""Folders, archives, and files that are one document each."""

import io
import shutil
import sys
import zipfile

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from odf import opendocument
from odf import text as odf_text

from dpgm.data.sources.markup import strip_markup
from dpgm.errors import InputError

TEI = """<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE TEI SYSTEM "tei.dtd">
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc><titleStmt><title>A letter</title></titleStmt>
<sourceDesc><date when="1851-03-04">spring</date></sourceDesc></fileDesc></teiHeader><text><body>
<p>The har-
  <lb break="no"/>bour <fw>12</fw>was <choice><sic>clsoed</sic><corr>closed</corr></choice></p><p>caf&eacute;</p>
</body></text></TEI>"""
HTML = """<html><head><title>Page</title><style>p {color: red}</style></head><body><nav>Home</nav>
<p>The <b>har</b>bour<script>var x</script></p><table><tr><td>was</td><td>closed</td></tr></table>caf&eacute;"""


def word_file():
    document, file = docx.Document(), io.BytesIO()
    document.add_paragraph("The har").add_run("bour")
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "was", "closed"
    document.add_paragraph("café")
    document.save(file)
    return file.getvalue()


def opendocument_file():
    document, file = opendocument.OpenDocumentText(), io.BytesIO()
    paragraph = odf_text.P(text="har")
    for part in (odf_text.Span(text="bour"), odf_text.S(), odf_text.Span(text="was closed café")):
        paragraph.addElement(part)
    document.text.addElement(odf_text.H(outlinelevel=1, text="The"))
    document.text.addElement(paragraph)
    document.write(file)
    return file.getvalue()


def pdf_file(text=rb"(The har-) Tj T* (bour was closed) Tj T* (caf\351) Tj"):
    stream = b"BT /F 12 Tf 14 TL 20 100 Td " + text + b" ET"
    font = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R/Resources<</Font<</F %s>>>>>>" % font,
        b"<</Length %d>>stream\n%s\nendstream" % (len(stream), stream),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % item for item in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


DOCUMENTS = {
    "a.txt": "The harbour\r\nwas closed café".encode("utf-16"),
    "a.md": "--- \ntitle: Note \n--- \nThe [harbour](https://example.org/map) was closed café",
    "a.html": HTML,
    "a.xml": TEI.encode("latin-1"),
    "a.docx": word_file(),
    "a.odt": opendocument_file(),
    "a.rtf": r"{\rtf1\ansi{\fonttbl{\f0 Times;}}The har{\b bour}\par was closed caf\'e9}",
    "a.eml": "Subject: Note\nContent-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
    "The har=\nbour was closed caf=C3=A9\n",
    "a.pdf": pdf_file(),
    "page": HTML,
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_kind_of_document(write, read, name):
    records = read(write(f"letters/{name}", DOCUMENTS[name]).parent)
    assert [text.split() for text in records.texts] == [["The", "harbour", "was", "closed", "café"]]
    assert (records.ids, records.metadata["folder"].tolist()) == ([name], ["letters"])


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_damaged_document_is_read_or_refused(fuzz, read, name):
    _, results = fuzz(name, DOCUMENTS[name], lambda path: read(path, format="document"), 10)
    assert all(len(records.texts) == 1 for records in results)


def test_tei_gives_its_date_and_keeps_paragraphs(load):
    records = load(DOCUMENTS["a.xml"], "a.xml", time="date")
    assert records.texts == ["The harbour was closed\n\ncafé"]
    assert (records.metadata["title"][0], str(records.times[0])) == ("A letter", "1851-03-04T00:00:00")


def test_xml_draws_in_no_other_file(write, load):
    other = write("other.txt", "private")
    content = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{other.as_uri()}">]><a>open &x; words</a>'
    assert load(content, "a.xml").texts == ["open &x; words"]


@pytest.fixture
def folder(write):
    write("letters/1851/a.txt", "first letter")
    write("letters/1851/empty.txt", "")
    write("letters/1852/Cafe\u0301 no. 2", "second letter")
    write("letters/1852/torn.pdf", b"%PDF-1.4 torn")
    for clutter in (".DS_Store", "__MACOSX/1851/a.txt", ".git/HEAD", "1851/~$a.docx", "1851/Thumbs.db"):
        write(f"letters/{clutter}", "clutter")
    for result in ("model.dpgm", "report.html", "corpus/words.txt"):
        write(f"letters/results/{result}", "earlier results")
    return write("letters/photo.jpg", b"\xff\xd8\xff").parent


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
@pytest.mark.parametrize("inside", [".", "letters"])
def test_a_folder_and_its_archives_agree(folder, read, tmp_path, archive, inside):
    root = folder if inside == "." else tmp_path
    records = read(shutil.make_archive(tmp_path / "all", archive, root, inside) if archive else folder, time="folder")
    assert records.ids == ["1851/a.txt", "1851/empty.txt", "1852/Café no. 2", "1852/torn.pdf"]
    assert records.texts == ["first letter", "", "second letter", ""]
    assert records.times.tolist() == [1851, 1851, 1852, 1852]
    assert records.problems == {3: "unreadable"}
    left_out, unreadable = records.warnings
    assert left_out.endswith("left out: photo.jpg.")
    assert "torn.pdf" in unreadable


def test_every_file_read_is_listed(folder, read):
    assert [path.suffix for path in read(folder).files] == [".txt", ".txt", ". 2", ".pdf"]


def test_results_and_empty_folders_are_refused(folder, read):
    with pytest.raises(InputError, match="dpgm's results"):
        read(folder / "results")
    (folder / "none").mkdir()
    with pytest.raises(InputError, match="no documents"):
        read(folder / "none")


def test_several_text_files_are_a_document_each(write, read):
    paths = [write("a.txt", "one line\nand another\n"), write("b.txt", "a third line\n")]
    assert read(paths).texts == ["one line\nand another", "a third line"]
    assert read(paths, format="lines").texts == ["one line", "and another", "a third line"]


def test_two_folders_give_distinct_ids(write, read):
    folders = [write(f"{name}/a.txt", "some words").parent for name in ("north", "south")]
    records = read(folders)
    assert records.ids == [f"{folder.as_posix()}/a.txt" for folder in folders]
    assert records.metadata["folder"].tolist() == ["north", "south"]


def test_a_folder_of_tables(write, read):
    write("data/README.txt", "about the data")
    write("data/a.csv", "id,text\n1,first words\n")
    records = read(write("data/b.jsonl", '{"id": 2, "text": "more words"}\n{"id": 3, "text": "last words"}').parent)
    assert (records.ids, records.metadata["file"].tolist()) == (["1", "2", "3"], ["a.csv", "b.jsonl", "b.jsonl"])


def test_a_folder_of_json_records(write, read):
    for name in "ab":
        folder = write(f"data/{name}.json", f'{{"text": "story {name}", "replies": [{{"text": "no"}}]}}').parent
    records = read(folder)
    assert (records.ids, records.texts) == (["a.json", "b.json"], ["story a", "story b"])


def test_names_in_an_archive_are_only_names(load, tmp_path):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("../out.txt", "first")
        archive.writestr("in\\b.txt", "second")
    records = load(file.getvalue(), "deep/all.zip")
    assert (records.ids, records.texts) == (["../out.txt", "in/b.txt"], ["first", "second"])
    assert not (tmp_path / "out.txt").exists()


def test_a_scan_without_text(load):
    with pytest.raises(InputError, match="OCR"):
        load(pdf_file(b""), "scan.pdf")


@pytest.mark.parametrize(("name", "module"), [("a.pdf", "pypdfium2"), ("a.docx", "docx")])
def test_a_missing_extra_stops_the_run(write, read, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    write("letters/b.txt", "readable")
    with pytest.raises(InputError, match="pip install pypdfium2 python-docx"):
        read(write(f"letters/{name}", DOCUMENTS[name]).parent)


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("one<br /><br>two", "one two"),
        ('<P class="x">caf&eacute; &amp; <a href="?a=1&b=2">te</a>a&#33;</p>', "café & tea!"),
        ("<div>a<!-- note --><script>if (a<b) go()</script></div><o:p>b</o:p>", "a b"),
        ("<p>if a<b and c>d then x<y</p>", "if a<b and c>d then x<y"),
    ],
)
def test_html_in_a_cell_is_stripped(cell, words):
    assert strip_markup(cell).split() == words.split()


@pytest.mark.parametrize(
    "text",
    [
        "if a<b and c>d then",
        "write to <ada@example.org> or <https://example.org/>",
        "List<String> and #include <stdio.h>, <unk> or a <div> tag",
        "R&D, AT&T; ?a=1&copy=2 &notes; I <3 it",
        "an open <!-- comment or <script> stays",
    ],
)
def test_plain_text_loses_nothing(text):
    assert strip_markup(text) == text


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["<", ">", "&", " ", "a", "b", "x", "=", "3", "\n"])).map("".join))
def test_comparisons_lose_nothing(text):
    assert strip_markup(text) == text
