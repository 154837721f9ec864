"""The section that says which topics come back in refits."""

import numpy as np

from dpgm.analysis.stability import Stability
from dpgm.errors import InputError
from dpgm.report.findings import Section
from dpgm.report.text import clip
from dpgm.report.topics import Topics


def section(finding: Stability, topics: Topics, excerpts: bool) -> Section:
    pairs = zip(finding.words, topics.model.vocabulary_[topics.top_words].tolist(), strict=False)
    if finding.numbers.tolist() != topics.numbers.tolist() or any(then[0] not in now for then, now in pairs):
        raise InputError("The stability is that of other topics. Run dpgm.stability on this model.")
    scores, verdicts = finding.scores, finding.verdicts
    groups: dict[str, list[dict[str, object]]] = {"stable": [], "shaky": [], "unstable": []}
    for place in np.argsort(-scores, kind="stable"):
        groups[verdicts[place]].append(
            {
                "number": int(finding.numbers[place]),
                "score": scores[place],
                "seeds": finding.reseeded[:, place].mean() if len(finding.reseeded) else None,
                "joins": int(finding.joins[place]),
                "words": list(zip(map(clip, finding.words[place]), finding.is_core[place], strict=True)),
            }
        )
    context = {
        "groups": groups,
        "verdicts": dict(zip(finding.numbers.tolist(), verdicts, strict=True)),
        "n_refits": len(finding.resampled),
        "n_seeds": len(finding.reseeded),
        "share": finding.share,
    }
    return Section("stability", "Stability", context, styles=["refits"], is_a_check=True)
