"""A tree in which related topics hang together."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.utils.validation import check_is_fitted

from dpgm.embeddings.spectral import unit_rows
from dpgm.metrics.recurrence import likeness
from dpgm.metrics.words import top_columns
from dpgm.models.topics.refits import require_topic_model

_WORDS = 4
# The loosest of the branches, up to this share and below this similarity, join topics that have nothing in common.
_CUT, _LEAST_RELATED = 0.25, 0.05


class Branch(NamedTuple):
    """Two nodes joined, with the topics under them (as rows), and how alike the two are."""

    children: tuple[int, int]
    leaves: list[int]
    similarity: float


class Tree:
    """Nodes 0 to K - 1 are the rows of `components_`, and node K + i is `branches[i]`. The closest are joined first.

    Attributes
    ----------
    linkage, labels
        The tree in SciPy's form, with 1 - similarity for the distance, and each topic's number and name.
    cut
        The similarity below which a branch joins topics that have little in common.
    """

    def __init__(self, model: Any) -> None:
        topics, shares = model.mean_components_.astype(np.float32), model.topic_shares_
        self.numbers, self.names = [int(number) for number in model.topic_numbers_], list(model.topic_names_)
        self.labels = [f"{number}: {name}" for number, name in zip(self.numbers, self.names, strict=True)]
        # Roots let the many lesser words count, in which related topics overlap. Their first words differ by design.
        excess = np.maximum(np.sqrt(topics) - np.sqrt(topics.mean(axis=0)), 0)
        units = unit_rows(excess)
        distances = squareform(np.clip(1 - likeness(units, units), 0, 1).round(5), checks=False)
        self.linkage = hierarchy.linkage(distances, "average") if len(topics) > 1 else np.zeros((0, 4))

        self.branches: list[Branch] = []
        self._excess, self._vocabulary, sizes = excess, model.vocabulary_, list(shares)
        for first, second, distance, _ in self.linkage:
            larger, smaller = sorted((int(first), int(second)), key=lambda node: -sizes[node])
            sizes.append(sizes[larger] + sizes[smaller])
            leaves = self.leaves(larger) + self.leaves(smaller)
            self.branches.append(Branch((larger, smaller), leaves, 1 - float(distance)))
        self.shares = np.array(sizes)
        self.cut = max(_LEAST_RELATED, float(np.quantile(1 - self.linkage[:, 2], _CUT)) if self.branches else 0)

    @property
    def root(self) -> int:
        return 2 * len(self.numbers) - 2

    def branch(self, node: int) -> Branch | None:
        return self.branches[node - len(self.numbers)] if node >= len(self.numbers) else None

    def leaves(self, node: int) -> list[int]:
        return branch.leaves if (branch := self.branch(node)) else [node]

    def shared_words(self, node: int) -> list[str]:
        """The words in which the topics under a node overlap most, summed over all their pairs."""
        excess = self._excess[self.leaves(node)]
        shared = np.square(excess.sum(axis=0)) - np.square(excess).sum(axis=0)
        return [self._vocabulary[column] for column in top_columns(shared[None], _WORDS)[0] if shared[column] > 0]

    def families(self) -> list[int]:
        """Return the nodes just below the `cut`, largest first, and those that are single topics last."""
        found, waiting = [], [self.root]
        while waiting:
            if (branch := self.branch(node := waiting.pop())) and branch.similarity < self.cut:
                waiting += branch.children
            else:
                found.append(node)
        return sorted(found, key=lambda node: (node < len(self.numbers), -self.shares[node]))

    def table(self) -> pd.DataFrame:
        """Return a row for each branch, the closest first: its topics' numbers, share, similarity and shared words."""
        nodes = range(len(self.numbers), self.root + 1)
        columns = {
            "topics": [sorted(self.numbers[leaf] for leaf in branch.leaves) for branch in self.branches],
            "share": self.shares[nodes.start :],
            "similarity": [branch.similarity for branch in self.branches],
            "shared_words": [", ".join(self.shared_words(node)) for node in nodes],
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return "\n".join(line for node in self.families() for line in self._lines(node))

    def _lines(self, top: int) -> Iterator[str]:
        waiting = [(top, "", "")]
        while waiting:
            node, head, indent = waiting.pop()
            if branch := self.branch(node):
                yield f"{head}({', '.join(self.shared_words(node))})"
                first, second = branch.children
                waiting += [(second, indent + "`- ", indent + "   "), (first, indent + "|- ", indent + "|  ")]
            else:
                yield head + self.labels[node]


def topic_tree(model: Any) -> Tree:
    """Join a fitted model's topics, two at a time, by the words that set both apart from the rest."""
    require_topic_model(model, "A tree of topics")
    check_is_fitted(model)
    return Tree(model)
