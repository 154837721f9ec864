"""How a finding, such as effects or a sweep, becomes a section of the topic page."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from dpgm.errors import InputError
from dpgm.report.topics import Topics

KINDS = {
    "effects": "dpgm.analysis.effects:Effects",
    "sweep": "dpgm.analysis.sweep:Sweep",
    "stability": "dpgm.analysis.stability:Stability",
}
# These sections take the model itself for their finding.
_OF_EVERY_MODEL = ("tree", "seeds")


class Section(NamedTuple):
    """What `section(finding, topics, excerpts)` returns in report/KIND_section.py, for a finding of that `KIND`.

    Attributes
    ----------
    template
        Its file in templates/, without the suffix. It is also the section's id, with "-2" for a second of its kind.
    title
        A word or two for the page's menu.
    context
        What the template sees as `found`.
    styles, scripts
        Its files in assets/, without the suffixes. Each is included once.
    data
        What the scripts see as `data.findings[id]`.
    is_a_check
        Whether it tells how far to trust the topics, or else what they say of the documents.
    """

    template: str
    title: str
    context: Mapping[str, Any]
    styles: Sequence[str] = ()
    scripts: Sequence[str] = ()
    data: Any = None
    is_a_check: bool = False


def kind_of(finding: Any) -> str:
    if (kind := str(getattr(finding, "KIND", None))) not in KINDS:
        raise InputError(
            f"A finding is what dpgm.effects, dpgm.sweep or dpgm.stability returns, not a {type(finding).__name__}."
        )
    return kind


def sections_of(model: Any, findings: Iterable[Any], topics: Topics, excerpts: bool) -> dict[str, Section]:
    """Return the findings' sections by their ids. A finding may have one, several or none."""
    sections: list[Section] = []
    for kind, finding in [*((kind, model) for kind in _OF_EVERY_MODEL), *((kind_of(one), one) for one in findings)]:
        made = import_module(f"dpgm.report.{kind}_section").section(finding, topics, excerpts)
        sections += [made] if isinstance(made, Section) else made
    return dict(zip(ids_of(section.template for section in sections), sections, strict=True))


def ids_of(names: Iterable[str]) -> Iterator[str]:
    """Number the second and later uses of a name."""
    uses: Counter[str] = Counter()
    for name in names:
        uses[name] += 1
        yield name if uses[name] == 1 else f"{name}-{uses[name]}"
