"""The column, if there is one, whose documents are unlikely to be independent witnesses of an effect."""

import numpy as np
import pandas as pd

from dpgm.data.corpus import Corpus
from dpgm.data.design import Design
from dpgm.data.sources.table import tidy
from dpgm.data.variables import read_column

_NAMES = ("author", "speaker", "writer", "sender", "from", "user", "username", "respondent", "participant")
# With fewer, the question is more likely to be about these very authors than about others like them.
_LEAST_AUTHORS = 10
_LEAST_DOCUMENTS_EACH = 1.5


def find_authors(
    corpus: Corpus, design: Design, table: pd.DataFrame, cells: np.ndarray
) -> tuple[str, np.ndarray] | None:
    """Return such a column's name, and each document's cluster. `table` and `cells` are the `design`'s.

    It is outside the formula and its values recur. It is named like an author, or it decides one of the variables, as
    a speaker does a party. Of several, it is the one that makes the fewest clusters.
    """
    used, rows = {coding.factor.column for coding in design.codings}, np.flatnonzero(cells >= 0)
    variables = [pd.factorize(values)[0][cells[rows]] for _, values in table.items()]
    records = np.arange(len(corpus)) if corpus.parents is None else corpus.parents
    most, found = len(np.unique(records[rows])) / _LEAST_DOCUMENTS_EACH, []
    for heading, column in corpus.metadata.items():
        name = tidy(str(heading))
        if name in used or not _LEAST_AUTHORS <= _n_values(column) <= corpus.n_records / _LEAST_DOCUMENTS_EACH:
            continue
        codes = read_column(corpus, name, "group").cat.codes.to_numpy(np.int64)
        is_known = codes[rows] >= 0
        known = codes[rows][is_known]
        n_authors = len(np.unique(known))
        decided = [
            len(np.unique(values[is_known]))
            for values in variables
            if len(np.unique(known * len(table) + values[is_known])) == n_authors
        ]
        is_named = name.casefold().removesuffix("id").strip(" _.") in _NAMES
        # A document with an empty cell stands alone. A column that is mostly empty decides any variable by chance.
        clusters = np.where(codes < 0, codes.max() + 1 + records, codes)
        n_clusters = len(np.unique(clusters[rows]))
        is_deciding = max(decided, default=0) > 1 and n_clusters <= most
        # A column that is only another name for a variable has nothing to add.
        if n_authors >= _LEAST_AUTHORS and (is_named or is_deciding) and n_authors not in decided:
            found.append((n_clusters, name, clusters))
    return min(found, key=lambda candidate: candidate[0])[1:] if found else None


def _n_values(column: pd.Series) -> int:
    try:
        return int(column.nunique())
    except (TypeError, NotImplementedError):  # Its cells are lists or records.
        return 0
