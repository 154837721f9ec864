"""How a finding, such as effects or a sweep, becomes a section of the topic page."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from typing import Any, NamedTuple

from dpgm.errors import InputError
from dpgm.report.topics import Topics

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
        Whether it tells how far to trust the topics, and so comes after all that they say of the documents.
    """

    template: str
    title: str
    context: Mapping[str, Any]
    styles: Sequence[str] = ()
    scripts: Sequence[str] = ()
    data: Any = None
    is_a_check: bool = False


def kind_of(finding: Any) -> str:
    if not isinstance(kind := getattr(finding, "KIND", None), str):
        raise InputError(
            f"A finding is what dpgm.effects, dpgm.sweep or dpgm.stability returns, not a {type(finding).__name__}."
        )
    return kind


def sections_of(model: Any, findings: Iterable[Any], topics: Topics, excerpts: bool) -> dict[str, Section]:
    """Return the findings' sections by their ids. A finding may have one, several or none."""
    sections: dict[str, Section] = {}
    own = [(kind, model) for kind in _OF_EVERY_MODEL if find_spec(f"dpgm.report.{kind}_section")]
    for kind, finding in [*own, *((kind_of(finding), finding) for finding in findings)]:
        made = import_module(f"dpgm.report.{kind}_section").section(finding, topics, excerpts)
        for section in [made] if isinstance(made, Section) else made:
            names = (section.template + (f"-{number}" if number > 1 else "") for number in count(1))
            sections[next(name for name in names if name not in sections)] = section
    return sections
