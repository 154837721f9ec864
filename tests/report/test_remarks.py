from types import SimpleNamespace

import pandas as pd

from dpgm.analysis.effects.answers import EVERYONE
from dpgm.analysis.effects.summary import Summary
from dpgm.report.remarks import remarks


def test_a_card_names_the_largest_clear_differences_and_not_the_surest():
    p = [1e-9, 1e-8, 0.001, 0.5]
    groups = {"value": ["North", "South", "East", "West"], "estimate": [0.01, -0.02, 0.03, 0.2]}
    table = pd.DataFrame({"topic": 0, "against": EVERYONE, "p": p, "p_corrected": p, **groups})
    summary = Summary({"level": 0.95}, {"region": "group"}, {}, {("contrasts", "region", ""): table})
    first, second = (sentence for _, sentence in remarks(SimpleNamespace(edits_=[]), [summary], True)[0])
    assert "3 points larger where region is East" in first
    assert "2 points smaller where region is South" in second
