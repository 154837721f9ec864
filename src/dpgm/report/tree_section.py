"""The section that shows related topics as a tree, cut into families."""

from typing import Any

from dpgm.analysis.tree import Tree
from dpgm.report.findings import Section
from dpgm.report.text import clip
from dpgm.report.topics import Topics

_LEAST_TOPICS = 3
# In a drawing 100 wide: where the loosest and the closest branches fork.
_LOOSEST, _CLOSEST = 4, 85


def section(model: Any, topics: Topics, excerpts: bool) -> list[Section]:
    if len(topics) < _LEAST_TOPICS:
        return []
    tree = Tree(model)
    nodes = tree.families()
    context = {
        "families": [_family(tree, node) for node in nodes if tree.branch(node)],
        "alone": [tree.numbers[node] for node in nodes if not tree.branch(node)],
    }
    return [Section("tree", "Tree", context, styles=["tree"])]


def _family(tree: Tree, top: int) -> dict[str, Any]:
    """A drawing in which each topic has a row of height 1, and closer topics fork farther to the right."""
    leaves, low, high = tree.leaves(top), tree.cut, tree.branches[0].similarity
    places, strokes = {leaf: (100.0, row + 0.5) for row, leaf in enumerate(leaves)}, []
    for node, branch in enumerate(tree.branches, len(tree.numbers)):
        if node <= top and branch.children[0] in places:
            x = round(_LOOSEST + (_CLOSEST - _LOOSEST) * (branch.similarity - low) / (high - low or 1), 1)
            (upper_x, upper_y), (lower_x, lower_y) = (places[child] for child in branch.children)
            strokes.append(f"M{upper_x:g} {upper_y:g}H{x:g}V{lower_y:g}H{lower_x:g}")
            places[node] = x, (upper_y + lower_y) / 2
    return {
        "numbers": [tree.numbers[leaf] for leaf in leaves],
        "words": [clip(word) for word in tree.shared_words(top)],
        "share": tree.shares[top],
        "path": "".join(strokes),
    }
