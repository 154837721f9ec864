"""An update knows a document again though its id or its time was read in another way."""

import pandas as pd
import pytest

import dpgm
from dpgm.data.growing import grow


@pytest.mark.parametrize(("columns", "n_added"), [({"id": "ID"}, 1), ({}, 1), ({"id": "EID"}, 0)])
def test_only_ids_under_another_heading_do_not_tell_equal_texts_apart(columns, n_added):
    earlier, new = (dpgm.Corpus.from_texts(["The harbour was closed"], ids=[id]) for id in "ab")
    earlier.columns, new.columns = {"id": "id"}, columns
    assert grow(earlier, new).n_added == n_added


def test_an_id_is_the_same_with_its_zeros(letters):
    earlier = dpgm.Corpus.from_texts(letters[:20], ids=[str(number) for number in range(20)])
    new = dpgm.Corpus.from_texts(letters[:21], ids=[f"{number:02}" for number in range(21)])
    assert grow(earlier, new).n_added == 1


@pytest.mark.parametrize("zone", ["+01:00", "-08:00"])
def test_midnights_in_a_zone_are_the_same_as_days_and_as_instants(letters, zone):
    dates = [f"2020-01-{day:02}T00:00{zone}" for day in range(1, 21)] + [f"2020-02-01T09:30{zone}"]
    table = pd.DataFrame({"text": letters[:21], "date": dates})
    days, instants = (dpgm.read_corpus(rows, time="date") for rows in (table[:20], table))
    assert days.times[0] != instants.times[0]
    assert (grow(days, instants).n_added, grow(instants, days).n_added) == (1, 0)
