import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpgm import Corpus, InputError
from dpgm.data.design import Design
from dpgm.data.formula import parse


def corpus_of(columns, **parts):
    frame = pd.DataFrame(columns)
    return Corpus(np.ones((len(frame), 2)), metadata=frame, **parts)


def matrix_of(formula, corpus):
    design = Design.of(formula, corpus)
    return design.matrix(design.table(corpus)).toarray()


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"party": random.choice(list("DRW"), 90), "year": random.integers(1900, 2000, 90), "x": random.random(90) + 1}
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("party + bs(year, 5)", "party + bs(year, df=5)"),
        ("~ party * s(year, df=4) + log(x)", "party * bs(year, df=4) + np.log(x)"),
        ("(party + x):poly(year, 3)", "(party + x) * poly(year, 3)"),
        ("1", "1"),
    ],
)
def test_the_matrix_spans_what_formulaic_builds(frame, ours, theirs):
    from formulaic import model_matrix

    found, expected = matrix_of(ours, corpus_of(frame)), model_matrix(theirs, frame).to_numpy()
    assert np.allclose(found @ np.linalg.pinv(found, 1e-10), expected @ np.linalg.pinv(expected, 1e-10), atol=1e-7)


def test_cells_of_text_give_the_same_matrix_as_typed_ones(frame):
    frame = frame.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["year"] * 7 % 400, "D"))
    typed = frame.astype(str).assign(x=frame["x"].astype(str).str.replace(".", ","))
    typed["day"] = frame["day"].dt.strftime("%d/%m/%Y")
    formula = "party * year + x + bs(day) + month(day) + weekday(day) + C(year(day))"
    assert np.allclose(matrix_of(formula, corpus_of(typed)), matrix_of(formula, corpus_of(frame)))


@pytest.mark.parametrize("name", ["Party name", "政党", "age (years)", "class", "a+b", "my.column", "l'année", "पार्टी"])
def test_any_column_can_be_named_with_or_without_quotes(name):
    for written in (name, f"`{name}`"):
        terms = parse(f"year * {written} + C({written})", [name, "year", "a", "age"])
        assert [[factor.column for factor in term] for term in terms] == [["year"], [name], [name], ["year", name]]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("partie", "no column 'partie'. Its columns are: party, year, x"),
        ("party +", "needs a column at its end"),
        ("print(party)", "no function 'print'"),
        ("bs(party)", "must hold numbers or dates"),
        ("bs(year, 1000)", "from 1 to 100"),
        ("month(year)", "needs dates"),
        ("year + C(year)", "both as groups and as a number"),
        ("C(x) * C(year)", "the limit is 2,000"),
    ],
)
def test_a_mistake_is_explained(frame, formula, message):
    with pytest.raises(InputError, match=message):
        Design.of(formula, corpus_of(frame))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"+*:(),=~`' 1", "a", "b c", "bs", "C", "year", "df", "5"]), max_size=12))
def test_any_text_gives_terms_of_known_columns_or_a_message(pieces):
    try:
        terms = parse("".join(pieces), ["a", "b c"])
    except InputError as error:
        assert str(error).count("\n") <= 1
    else:
        assert {factor.column for term in terms for factor in term} <= {"a", "b c"}


def test_a_missing_value_is_named_by_its_column_and_its_record():
    columns = {"party": ["D", "D", "", "", "R", "NA"], "year": [1, 1, 2, 2, 3, 4]}
    corpus = corpus_of(columns, parents=[0, 0, 1, 1, 2, 3], ids=list("aabbcd"))
    with pytest.raises(InputError, match=r"party has no usable value in rows 2 \(id b\), 4 \(id d, 'NA'\)"):
        Design.of("year + party", corpus)
    assert Design.of("C(party)", corpus, allow_missing=True).variables["party"].levels == ("D", "NA", "R")


def test_a_stored_design_builds_the_same_rows_for_new_documents(frame):
    corpus = corpus_of(frame)
    design = Design.from_json(json.loads(json.dumps(Design.of("party * bs(year) + x", corpus).to_json())))
    new = frame.iloc[[5, 5, 7, 8]].astype(str).assign(party=[*frame["party"][[5, 5, 7]], "new"])
    cells, index = design.cells(corpus_of(new))
    assert len(cells) == 2
    assert index[3] == -1
    assert np.allclose(design.matrix(cells).toarray()[index[:3]], matrix_of(design.formula, corpus)[[5, 5, 7]])
