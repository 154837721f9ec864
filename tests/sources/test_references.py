"""Exports of references, and what publishers add to abstracts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpgm.data import spool
from dpgm.data.corpus import Corpus
from dpgm.data.growing import grow
from dpgm.data.sources import read_records
from dpgm.data.sources.abstracts import without_notices
from dpgm.errors import InputError

ABSTRACT = "We ringed terns for ten years. Most came back."
EXPORTS = {
    "zotero.ris": (
        "\ufeffTY  - JOUR\r\nTI  - Terns\r\nAU  - Ash, A.\r\nAU  - Birch, B.\r\nT2  - Birds\r\n"
        "AB  - We ringed terns for ten years.\r\nMost came back. © 2019 Some Press. All rights reserved.\r\n"
        "DA  - 2019/03//undefined\r\nKW  - rings\r\nsea\r\nDO  - 10.1000/AB\r\nER  - \r\n\r\n"
        "TY  - JOUR\r\nTI  - Gulls\r\nAN  - 7\r\nER  -"
    ),
    "ovid.txt": (
        "1. \nTY  - JOUR\nID  - 6\nT1  - Terns\nA1  - Ash, A.\nA1  - Birch, B.\nY1  - 2019//\n"
        f"N2  - {ABSTRACT}Copyright © 2019 Some Press.\nJF  - Birds\nKW  - rings\nKW  - sea\n"
        "DO  - https://dx.doi.org/10.1000/AB\nER  -  \n\nLink to the full text\n\n"
        "2. \nTY  - JOUR\nID  - 7\nT1  - Gulls\n"
    ),
    "pubmed.txt": (
        "\nPMID- 6\nOWN - NLM\nDP  - 2019 Mar\nTI  - Terns\n"
        "AB  - We ringed terns for ten years. \n      Most came back.\n"
        "AU  - Ash, A.\nAU  - Birch, B.\nJT  - Birds\nOT  - rings\nOT  - sea\n"
        "AID - S01 [pii]\nAID - 10.1000/AB [doi]\n\n"
        "PMID- 7\nTI  - Gulls\n"
    ),
    "savedrecs.txt": (
        "FN Clarivate Analytics Web of Science\nVR 1.0\nPT J\nAU Ash, A.\n   Birch, B.\nTI Terns\nSO Birds\n"
        "DE rings;\n   sea\nAB We ringed terns for ten years.\n   Most came back. (C) 2019 Some Press.\nPY 2019\n"
        "DI 10.1000/AB\nUT 6\nER\n\nPT J\nTI Gulls\nUT 7\nER\n\nEF"
    ),
    "endnote.enw": (
        f"%0 Journal Article\n%T Terns\n%A Ash, A.\n%A Birch, B.\n%J Birds\n%D 2019\n%X {ABSTRACT}\n%K rings\nsea\n"
        "%R 10.1000/AB\n\n%0 Book\n%T Gulls\n%M 7\n"
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_records(load, name):
    records = load(EXPORTS[name], name, time="year")
    assert (records.ids, records.texts, records.times[0]) == (["10.1000/ab", "7"], [ABSTRACT, ""], 2019)
    assert records.metadata[["title", "authors", "journal", "keywords"]].to_numpy().tolist() == [
        ["Terns", "Ash, A.; Birch, B.", "Birds", "rings; sea"],
        ["Gulls", "", "", ""],
    ]


@pytest.mark.parametrize("names", [list(EXPORTS), ["ovid.txt", "savedrecs.txt"]])
def test_exports_are_read_together_and_their_overlap_is_named(write, read, names):
    paths = [write(f"exports/{name}", EXPORTS[name]) for name in names]
    for records in (read(paths), read(paths[0].parent)):
        assert records.texts == [ABSTRACT, ""] * len(names)
        assert "'10.1000/ab'" in records.warnings[0]


def test_a_large_export_is_read_in_parts(load, on_disk, tmp_path):
    content = "".join(f"TY  - JOUR\nAN  - {row}\nAB  - {ABSTRACT}\nER  - \n" for row in range(600))
    content += "TY  - JOUR\nLA  - la\n"
    on_disk()
    with spool.spilling_to(tmp_path):
        records = load(content, "many.ris")
        assert list(records.texts) == [ABSTRACT] * 600 + [""]
        assert records.metadata["LA"].tolist() == [""] * 600 + ["la"]


def test_an_entry_that_lacks_its_first_tag_or_its_last_keeps_its_row(load):
    content = "TY  - JOUR\nTI  - a\nER  - \nTI  - b\nER  - \nTI  - c\nTY  - JOUR\nTY  - BOOK\nTI  - d\n"
    assert load(content, "mixed.ris").texts == ["a", "b", "c", "d"]


def test_titles_stand_in_where_there_is_no_abstract(load):
    assert load("TY  - JOUR\nT1  - Terns at sea\nER  - \n", "scholar.ris").texts == ["Terns at sea"]


def test_a_title_that_is_joined_to_the_text_stays_a_column(load):
    records = load(EXPORTS["zotero.ris"], "zotero.ris", text=["title", "abstract"])
    assert records.texts == [f"Terns\n\n{ABSTRACT}", "Gulls"]
    assert records.metadata["title"].tolist() == ["Terns", "Gulls"]


def test_later_references_are_read_as_the_fit_read_its_own(write):
    later = read_records(write("later.ris", EXPORTS["zotero.ris"]), earlier={"text": ["Title", "Abstract"]})
    assert later.texts == [f"Terns\n\n{ABSTRACT}", "Gulls"]


def test_an_abstract_that_was_stored_with_its_notice_is_not_added_again():
    earlier, new = (Corpus.from_texts([text]) for text in (f"{ABSTRACT} © 2019 Some Press.", ABSTRACT))
    assert grow(earlier, new).n_added == 1
    earlier.columns = {"text": ["Abstract"]}
    assert grow(earlier, new).n_added == 0


def test_what_cannot_be_read_as_references_is_refused(load):
    with pytest.raises(InputError, match=r"BibTeX.*RIS or CSV"):
        load("@article{ash2019,\n  title = {Terns, and gulls},\n}\n", "library.txt")
    with pytest.raises(InputError, match="does not begin with a reference"):
        load("Some notes of mine\n", "notes.ris")


@pytest.mark.parametrize(
    "lines",
    [
        ["PT I", "IN WHICH WE SET SAIL", "It was a dark night."],
        ["My notes on terns, which fly far.", "TY  - JOUR", "TI  - Terns", "ER  -", "This paper has its sums wrong."],
    ],
)
def test_prose_that_looks_like_a_reference_or_quotes_one_is_kept(load, lines):
    assert load("\n".join(lines), "notes.txt").texts == lines


def test_web_of_science_keeps_keywords_under_id(load):
    records = load(f"PT\tID\tAB\tUT\nJ\tSEA\t{ABSTRACT}\tWOS:1\nJ\tSEA\t[No abstract available]\tWOS:2\n", "wos.txt")
    assert (records.ids, records.texts) == (["WOS:1", "WOS:2"], [ABSTRACT, ""])


@pytest.mark.parametrize(
    "typed",
    [
        "{} (c) 2016 some press b.v. all rights reserved.",
        "{} © The Author(s) 2019.",
        "{}Crown Copyright © 2018. Published by Some Press.",
        "{} Copyright 2004 The Bird Society",
        "{} Published by Elsevier Ltd.",
        "{} (PsycInfo Database Record (c) 2020 APA, all rights reserved)",
        "{} [ABSTRACT FROM AUTHOR] Copyright of Birds is with the copyright holder." + " Mind the terms." * 25,
        "© 2018 Some Press B.V. {}",
        "© 2018 Some Press Ltd {}",
        "{} (C) The Authors. Published by Some Press.",
        "{} Published by Oxford University Press on behalf of the Bird Society 2019.",
    ],
)
def test_notices_go(typed):
    assert without_notices(typed.format(ABSTRACT)) == ABSTRACT


@pytest.mark.parametrize(
    "abstract",
    [
        "We ask (a) who, (b) when. (c) Why is left open.",
        "We saw (b) 30 nests and (c) 2000 eggs.",
        "Law lags. Copyright is no exception. Published by hand, few books were protected.",
        "We used Counter© throughout.",
        "We used the Bird Inventory (BI)© on 200 terns. Scores fell with age.",
        'Few know what "all rights reserved" means. We asked 300 authors.',
        "Who decides? (a) The courts. (b) The firms. (c) The authorities, above all.",
        "(a) We model it. (b) We test it. (c) The authors then show that it fails.",
        "Three waves: (b) 2000 (n=50) (c) 2010 (n=60). Trust fell in each.",
        "A history of the book. Published by Oxford University Press in 1928, it took decades.",
        "It ends here. (c) 2017 Some Press." + " A second summary follows." * 12,
    ],
)
def test_the_argument_stays(abstract):
    assert without_notices(abstract) == abstract


@given(st.lists(st.sampled_from(["Terns", " ", ".", "©", "(c)", " 2019", "copyright", "\n"])).map("".join))
def test_only_the_ends_are_ever_cut(abstract):
    assert without_notices(abstract) in abstract


def test_other_texts_keep_their_notices(load):
    assert load("id,text\n1,It ends here. © 2019 Some Press.\n").texts == ["It ends here. © 2019 Some Press."]
