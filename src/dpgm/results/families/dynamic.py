"""The results of a topic model over time: those of a static one, and a timeline."""

from typing import Any

from dpgm.data.corpus import Corpus
from dpgm.results.families import Description
from dpgm.results.families.static import CONTENTS as _STATIC


def _describe(model: Any, corpus: Corpus) -> Description:
    tables, for_the_page = _STATIC.describe(model, corpus)
    timeline = model.timeline().round(dict.fromkeys(["share", "low", "high"], 7))
    return Description({**tables, "timeline": timeline}, for_the_page)


CONTENTS = _STATIC._replace(tables={**_STATIC.tables, "timeline": ("topic", "name", "period")}, describe=_describe)
