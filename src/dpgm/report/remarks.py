"""What the other sections say of each topic, in a sentence, so that the topic's own card brings it together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dpgm.models.topics.edits import Merge, Split, listing
from dpgm.report.findings import ids_of
from dpgm.report.text import clip

_MOST_DIFFERENCES = 2  # for a topic and a variable
_VERDICTS = {
    "stable": "It comes back when the model is fitted to other samples of the documents.",
    "shaky": "It comes back only in part when the model is fitted to other samples, so read it with care.",
    "unstable": "It does not come back as a topic of its own in fits to other samples, so do not build on it alone.",
}


def remarks(model: Any, findings: Sequence[Any], excerpts: bool) -> dict[int, list[tuple[str, str]]]:
    """Return the id of a section and a sentence, by the topic's number."""
    found = defaultdict(list)
    for name, finding in zip(ids_of(finding.KIND for finding in findings), findings, strict=True):
        if finding.KIND == "stability":
            for number, verdict in zip(finding.numbers.tolist(), finding.verdicts, strict=True):
                found[number].append((name, _VERDICTS[verdict]))
        # The names of groups go wherever the excerpts go.
        for number, sentence in _differences(finding.summary) if finding.KIND == "effects" and excerpts else ():
            found[number].append((name, sentence))
    origins = {}
    for edit in model.edits_:
        if isinstance(edit, Merge):
            origins[edit.results[0]] = f"It was made by merging {listing(edit.topics)}."
        elif isinstance(edit, Split):
            origins |= dict.fromkeys(edit.parts, f"It was made by splitting a topic into {listing(edit.parts)}.")
    for number, sentence in origins.items():
        found[number].append(("edits", sentence))
    return dict(found)


def _differences(summary: Any) -> Iterator[tuple[int, str]]:
    from dpgm.analysis.effects.answers import EVERYONE
    from dpgm.analysis.effects.summary import label

    opening = "Other things equal, its share" if len(summary.variables) > 1 else "Its share"
    for variable in (name for name, kind in summary.variables.items() if kind == "group"):
        table = summary.contrasts(variable).sort_values("estimate", key=abs, ascending=False, kind="stable")
        clear = table[table["p_corrected"] < 1 - summary.level].groupby("topic").head(_MOST_DIFFERENCES)
        for row in clear.itertuples():
            other = (
                "in the documents as a whole" if row.against == EVERYONE else f"where it is {clip(label(row.against))}"
            )
            size = f"{100 * abs(row.estimate):.2g} points {'larger' if row.estimate > 0 else 'smaller'}"
            yield (
                int(row.topic),
                f"{opening} is {size} where {clip(variable)} is {clip(label(row.value))} than {other}.",
            )
