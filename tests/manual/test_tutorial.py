import pandas as pd
import pytest

import dpgm


def test_the_tutorial_runs_and_its_finding_holds(follow, page_at):
    names, printed = follow(page_at("docs/tutorial.md"))
    assert pd.read_csv("addresses.csv")["president"].nunique() == 19
    assert all(part in printed for part in ("Coolidge, 192", "effects-year-2010-1925.png", "the last bit"))

    effects = pd.read_csv("study/effects.csv").set_index(["variable", "name"]).sort_index()
    farms, schools = effects.loc["year", "farms"], effects.loc["year", "schools"]
    assert farms["high"] < 0 < schools["low"]
    assert farms["estimate"] == pytest.approx(-0.07, abs=0.025)
    clustered = effects.loc["party"].loc[["farms", "schools"]]
    assert (clustered["low"] * clustered["high"] < 0).all()

    naive = dpgm.effects(dpgm.load("study"), dpgm.Corpus.load("study/corpus"), "party + bs(year, 4)", cluster=False)
    naive = naive.contrast("party", "Republican", "Democratic").set_index("name")
    assert naive.loc["schools", "high"] < 0 < naive.loc["farms", "low"]

    change = names["per_thousand"].loc[2010] / names["per_thousand"].loc[1920]
    assert change["farms"] < 0.2
    assert change["schools"] > 2
    pd.testing.assert_frame_equal(pd.read_csv("again/effects.csv"), pd.read_csv("study/effects.csv"))
