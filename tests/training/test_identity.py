"""What a checkpoint takes for the same fit."""

from functools import partial

import pandas as pd
import pytest
from torch import nn

import dpgm
from dpgm.inference import rules
from dpgm.models.identity import describe


def of(model, data=(), **keywords):
    return describe(model, data, None, **keywords)


@pytest.mark.parametrize("name", ["seeds.txt", "seeds"])
@pytest.mark.parametrize("given", [str, lambda path: ["law: judge", str(path)]])
def test_a_file_counts_by_its_contents_and_not_by_its_place(name, given, tmp_path):
    here, there = tmp_path / name, tmp_path / f"other-{name}"
    for path in (here, there):
        path.write_text("sea: ship")
    before = of(dpgm.ETM(seed_words=given(here)))
    here.write_text("sea: sail")
    assert of(dpgm.ETM(seed_words=given(there))) == before != of(dpgm.ETM(seed_words=given(here)))


def test_a_line_of_seeds_may_be_longer_than_any_files_name():
    line = "war: u.s, " + "army, " * 60
    assert of(dpgm.ETM(seed_words=line)) != of(dpgm.ETM(seed_words=line + "navy"))


def test_a_column_may_hold_lists_of_tokens():
    one, same, other = (of(dpgm.ETM(), pd.Series([["ship"], ["sail", word]])) for word in ("sea", "sea", "law"))
    assert one == same != other


def test_own_rules_and_modules_differ_by_more_than_their_names_and_weights():
    assert of(dpgm.VAE(rule=partial(rules.renyi, alpha=0.1))) != of(dpgm.VAE(rule=partial(rules.renyi, alpha=0.9)))
    layer = nn.Linear(2, 2)
    one, same, other = (of(dpgm.GAN(generator=nn.Sequential(layer, kind()))) for kind in (nn.Tanh, nn.Tanh, nn.ReLU))
    assert one == same != other


def test_a_download_that_is_done_need_not_be_allowed_again():
    assert of(dpgm.ETM(download=True)) == of(dpgm.ETM())
