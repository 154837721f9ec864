import io
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpgm.data.dataset import Dataset
from dpgm.data.numeric import read_dataset
from dpgm.data.numeric.cells import Numbers
from dpgm.data.records import NumberOptions, SourceOptions
from dpgm.data.sources import limits, plain_numbers
from dpgm.errors import InputError

VALUES = np.array([[1.5, -2, 1250], [0.25, 3, 40], [1234.5, 0, 2500], [7, 1, 3], [8.125, 2, 12], [9, 5, 1]])
CLEAN = pd.DataFrame(VALUES, columns=["mass", "charge", "count"])
IDS, KINDS = ["007", "008", "009", "010", "011", "012"], ["a", "b"] * 3


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*names, like=None, split=None, source=None, **options):
    return read_dataset(names, SourceOptions(**source or {}), NumberOptions(**options), like=like, split=split)


def table(text, name="data.csv", **options):
    Path(name).write_text(text, "utf-8")
    return read(name, **options)


def fitted(*names):
    return SimpleNamespace(kind_="table", input_shape_=(len(names),), feature_names_in_=np.array(names, object))


SAVERS = {
    "plain.csv": lambda frame, name: frame.to_csv(name, index=False),
    "german.csv": lambda frame, name: frame.to_csv(name, index=False, sep=";", decimal=",", encoding="cp1252"),
    "quoted.csv": lambda frame, name: frame.to_csv(name, index=False, decimal=","),
    "excel.txt": lambda frame, name: frame.to_csv(name, index=False, sep="\t", encoding="utf-16"),
    "exponents.csv": lambda frame, name: frame.to_csv(name, index=False, float_format="%.8e"),
    "grouped.csv": lambda frame, name: frame.to_csv(name, index=False, float_format="${:,.3f}".format),
    "packed.csv.gz": lambda frame, name: frame.to_csv(name, index=False),
    "book.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "typed.parquet": lambda frame, name: frame.to_parquet(name),
    "rows.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_table_gives_the_same_numbers_however_it_was_saved(name):
    SAVERS[name](pd.concat([pd.Series(IDS, name="id"), CLEAN, pd.Series(KINDS, name="kind")], axis=1), name)
    data = read(name)
    pd.testing.assert_frame_equal(data.values, CLEAN)
    assert (data.ids, data.labels.tolist(), data.account.warnings) == (IDS, KINDS, [])


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"fmt": "%10.3f"}, {"header": "mass charge count"}])
def test_numpys_text_files_keep_every_row_and_column(options):
    np.savetxt("data.txt", VALUES, **options)
    data = read("data.txt")
    np.testing.assert_array_equal(data.values, VALUES)
    assert (data.values.columns[0] == "mass") == ("header" in options)


def test_a_json_list_of_rows_is_a_table():
    np.testing.assert_array_equal(table(json.dumps(VALUES.tolist()), "data.json").values, VALUES)


def test_an_index_and_numeric_labels_are_not_fitted():
    CLEAN.assign(label=[0, 1] * 3).iloc[::-1].to_csv("data.csv")
    data = read("data.csv")
    assert (list(data.values), data.ids, data.labels.tolist()) == (list(CLEAN), list("543210"), list("101010"))
    assert list(read("data.csv", ignore=["mass"], labels="count").values) == ["charge", "label"]
    assert list(read("data.csv", columns=["count,mass"]).values) == ["count", "mass"]


def test_the_sheet_of_numbers_is_read_rather_than_the_notes():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"notes": ["Weighed in the spring"]}).to_excel(book, sheet_name="About", index=False)
        CLEAN.to_excel(book, sheet_name="Data", index=False)
    pd.testing.assert_frame_equal(read("book.xlsx").values, CLEAN)


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["1,250", "3,5"], [], [1.25, 3.5]),
        (["1,250", "3.5"], [], [1250, 3.5]),
        (["1.250", "2.500"], ["0,5", "1"], [1250, 2500]),
        (["1.250", "2.500"], [], [1.25, 2.5]),
        (["1,250", "7"], ["0.5", "1"], [1250, 7]),
        (["1.234.567,5", "1 250,5"], [], [1234567.5, 1250.5]),
        (["12%", "−3 €"], [], [0.12, -3]),
        (["TRUE", "false"], [], [1, 0]),
        (["+1.5", "2,5"], [], [1.5, 2.5]),
    ],
)
def test_the_column_or_else_the_table_settles_the_decimal_mark(cells, other, expected):
    assert Numbers({"x": cells, "y": other or ["1", "2"]}, None)["x"].tolist() == expected


def test_an_open_decimal_mark_is_asked_for():
    text = "a;b\n1,250;1\n2,500;2\n"
    with pytest.raises(InputError, match=r"1,250 may be 1250 or 1\.25.*--decimal"):
        table(text)
    assert table(text, decimal="comma").values["a"].tolist() == [1.25, 2.5]
    assert table(text, decimal="point").values["a"].tolist() == [1250, 2500]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6), st.sampled_from(".,"))
def test_any_number_survives_being_written_with_either_mark(numbers, mark):
    numbers = [*numbers, 0.5]
    assert Numbers({"x": [repr(number).replace(".", mark) for number in numbers]}, None)["x"].tolist() == numbers


@pytest.mark.parametrize(("cell", "fault"), [("", "is empty"), ("NA", "holds 'NA'"), ("<0.5", "holds '<0.5'")])
def test_a_missing_number_is_named_by_row_and_column(cell, fault):
    text = f"id,a,b\nx,1,2\ny,3,{cell}\nz,5,7\n"
    with pytest.raises(InputError, match=rf"data.csv, row 2 \(id y\), column b, {fault}"):
        table(text)
    data = table(text, skip_incomplete=True)
    assert (data.status.tolist(), data.values["b"].tolist()) == (["ok", "incomplete", "ok"], [2, 7])


@pytest.mark.parametrize(
    "text",
    [
        "400,410,420,430\n300,100,400,900\n900,200,600,500\n",
        "country,1990,2000\nFrance,5000,3.5\nSpain,2,7\n",
        "401.5,407.2,415\n0.1,0.4,0.2\n0.3,0.3,0.9\n",
        "0,1\n1,1\n0,0\n",
    ],
)
def test_a_first_row_that_may_be_names_or_a_record_is_asked_about(text):
    with pytest.raises(InputError, match="--no-header"):
        table(text)
    assert [len(table(text, source={"header": header}).values) for header in (True, False)] == [2, 3]


def test_a_table_set_off_by_spaces_may_have_comments_and_labels():
    data = table("# Weighed on the first Monday\n" + "5.1 3.5 rose\n# later\n4.9  3 iris\n" * 2, "flowers.data")
    assert (data.values.to_numpy().tolist(), data.labels.tolist()) == ([[5.1, 3.5], [4.9, 3]] * 2, ["rose", "iris"] * 2)


def test_a_fitted_models_columns_are_found_by_name():
    data = table("extra,COUNT,Mass\n9,1,2\n9,3,4\n", like=fitted("mass", "count"))
    assert data.values.to_dict("list") == {"mass": [2, 4], "count": [1, 3]}
    assert list(data.metadata) == ["extra"]
    assert table("2,1\n4,3\n", like=fitted("mass", "count")).values.equals(data.values)
    with pytest.raises(InputError, match=r"lacks columns.*: count"):
        table("mass,size\n1,2\n3,4\n", like=fitted("mass", "count"))
    with pytest.raises(InputError, match="3 columns of numbers"):
        table("2,1,5\n4,3,1\n", like=fitted("mass", "count"))


def test_prose_is_read_as_texts_unless_numbers_outweigh_it():
    rows = [f"{1990 + row},the ship left the harbour on day {row}" for row in range(5)]
    data = table("\n".join(["year,text", *rows, "1999,"]))
    assert (data.kind, len(data.values), data.status[-1]) == ("texts", 5, "empty")
    assert table("\n".join(["year,text", *rows]), columns=["year"]).kind == "table"
    assert table("a,b,c,d,note\n1,2,3,4,it rained\n5,6,7,9,all fine\n").kind == "table"


@pytest.mark.parametrize(
    ("extra", "is_quick"),
    [("", True), ("id;a;b\n", False), ("\n", False), (";;\n", False), ("Total;5;6\n", False), ('"x\ny";1;2\n', False)],
)
def test_the_quick_reader_of_large_tables_agrees_with_the_general_one(monkeypatch, extra, is_quick):
    rows = [f"{row:04};{row},5; {row % 7}\n" for row in range(300)]
    rows.insert(300 if extra.startswith("Total") else 250, extra)
    general = table("".join(["id;a;b\n", *rows, "\n"]))
    monkeypatch.setattr(plain_numbers, "_LARGE_BYTES", 0)
    read_even, found = plain_numbers.read_even, []
    monkeypatch.setattr(plain_numbers, "read_even", lambda content: found.append(read_even(content)) or found[-1])
    quick = read("data.csv")
    assert (found[0] is not None) == is_quick
    assert quick.values.equals(general.values)
    assert (quick.ids, quick.account) == (general.ids, general.account)


def test_an_archives_arrays_and_labels_are_chosen_by_name():
    np.savez("data.npz", x_train=VALUES, y_train=np.eye(6), x_test=-VALUES, y_test=np.array(KINDS))
    train, test = read("data.npz", split="train"), read("data.npz", array="x_test")
    np.testing.assert_array_equal(train.values, VALUES)
    np.testing.assert_array_equal(test.values, -VALUES)
    assert (train.labels.tolist(), test.labels.tolist(), list(test.metadata)) == (list("012345"), KINDS, ["y_test"])
    with pytest.raises(InputError, match=r"--array: x_train \(6, 3\)"):
        read("data.npz")
    np.save("x.npy", VALUES.astype(">f8"))
    np.save("y.npy", np.array(KINDS * 2))
    both = read("x.npy", "x.npy", labels="y.npy")
    assert (both.values.shape, both.labels.tolist()) == ((12, 3), KINDS * 2)


def test_pixels_are_the_same_in_any_type_and_with_channels_first():
    pixels = np.random.default_rng(0).integers(256, size=(5, 8, 6, 3))
    np.save("images.npy", pixels.transpose(0, 3, 1, 2))
    data = read("images.npy")
    assert (data.kind, data.values.dtype) == ("images", np.uint8)
    np.testing.assert_array_equal(data.values, pixels)


def test_rows_of_pixels_are_folded_into_images():
    pixels = np.random.default_rng(0).integers(256, size=(5, 2, 3), dtype=np.uint8)
    pd.DataFrame(pixels.reshape(5, 6)).add_prefix("pixel").assign(label=1).to_csv("data.csv", index=False)
    model = SimpleNamespace(kind_="images", input_shape_=(2, 3))
    for data in (read("data.csv", image_size="3x2"), read("data.csv", like=model)):
        np.testing.assert_array_equal(data.values, pixels, strict=True)
    with pytest.raises(InputError, match="no images of 4 x 4"):
        read("data.csv", image_size="4")


def test_a_column_that_never_varies_is_named():
    assert "never vary: b" in table("a,b\n1,5\n3,5\n").account.warnings[0]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_objects_are_never_unpickled():
    traps = np.array([Trap()] * 6)
    np.save("objects.npy", traps)
    with pytest.raises(InputError, match="Python objects"):
        read("objects.npy")
    np.savez("mixed.npz", x=VALUES, y=traps)
    assert read("mixed.npz").labels is None
    assert not Path("sprung").exists()


def test_arrays_that_cannot_be_used_are_explained():
    np.save("gap.npy", np.where(VALUES == 40, np.nan, VALUES))
    Path("cut.npy").write_bytes(Path("gap.npy").read_bytes()[:-20])
    Path("text.npy").write_text("1,2,3")
    np.save("empty.npy", np.zeros((0, 3)))
    np.save("words.npy", np.array(KINDS))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile("vast.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    for name, message in {
        "gap.npy": "row 1, column 2",
        "cut.npy": "damaged",
        "text.npy": "damaged",
        "empty.npy": r"shape \(0, 3\)",
        "words.npy": "not plain numbers",
        "vast.npz": f"limit of {limits.NUMBERS:,}",
        "absent.npy": "no file",
    }.items():
        with pytest.raises(InputError, match=message):
            read(name)


@pytest.mark.parametrize(
    "text", ["id,a,b,kind\n01,1.5,2,x\n02,,3,y\n03,4,5,x\n04,1,1,y\n", 'text\nby sea\n""\nby air\n']
)
def test_a_stored_dataset_comes_back_whole(text):
    data = table(text, **{"skip_incomplete": True} if "," in text else {})
    data.save("data.dpgm")
    again = Dataset.load("data.dpgm")
    np.testing.assert_array_equal(again.values, data.values)
    np.testing.assert_array_equal(again.labels, data.labels)
    assert (again.ids, again.status.tolist(), again.account) == (data.ids, data.status.tolist(), data.account)
    assert len(again.values) == len(again.ids) - 1
