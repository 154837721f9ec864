"""dpgm edit"""

import re
from collections.abc import Sequence
from typing import Any

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Jobs, Json, Quiet
from dpgm.cli.naming import Topics, flattened
from dpgm.errors import InputError


def edit(
    fitted: Fitted,
    /,
    *,
    rename: list[tuple[str, str]] | None = None,
    merge: Topics = None,
    split: Topics = None,
    parts: int | None = None,
    hide: Topics = None,
    undo: str | None = None,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
) -> None:
    """Rename, merge, split or hide topics, or undo that. Without a flag, list the edits so far.

    A topic is given by its number or its name. The flags can be repeated and combined, and then act in the order:
    undo, merge, split, rename, hide.

    Parameters
    ----------
    rename
        A topic and its new name, as in --rename 3 "Foreign trade".
    merge
        Topics to make one, as in --merge 3 7. It keeps the lowest number.
    split
        A topic to split into the themes that the documents show within it.
    parts
        How many parts a split has. By default, two.
    hide
        Topics to count as background. The others' shares grow to sum to 1.
    undo
        "last", "all", or the number of an edit in the list.
    """
    from dpgm import results

    flags = {"undo": undo, "merge": merge, "split": split, "parts": parts, "rename": rename, "hide": hide}
    asked: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    if parts is not None and not split:
        raise InputError("--parts goes with --split.")
    narrator = display.Narrator(quiet)
    with reading.Fit.held(fitted, n_jobs) as fit, narrator.compiling():
        fit.require_topics("dpgm edit")
        model, earlier = fit.model, fit.model.edits_
        if asked:
            corpus = fit.stored()
            if split and corpus is None:
                raise InputError(f"A split needs documents, and {fitted} has none. Name a folder of results.")
            _apply(model, corpus, **asked)
            if fit.folder is None:
                model.save(fit.file)
            else:
                fit.renew(corpus, narrator, step=results.Step.of("edit", asked))
    if json:
        edits = [{"edit": n, "kind": e.KIND, "topics": e.topics, "text": str(e)} for n, e in enumerate(model.edits_, 1)]
        display.print_json({"edits": edits} | display.topics_as_json(model, 10))
    else:
        _print(model, earlier)


def _apply(
    model: Any,
    corpus: Any,
    *,
    undo: str | None = None,
    merge: Sequence[Sequence[str]] = (),
    split: Sequence[Sequence[str]] = (),
    parts: int | None = None,
    rename: Sequence[Sequence[str]] = (),
    hide: Sequence[Sequence[str]] = (),
) -> None:
    if undo == "all":
        model.undo_all_edits()
    elif undo is not None:
        if not re.fullmatch(r"last|\d{1,9}", undo):
            raise InputError(f"--undo takes last, all or the number of an edit, not {undo!r}.")
        model.undo_edit(None if undo == "last" else int(undo))
    for topics in merge:
        model.merge_topics(topics)
    for topic in flattened(split) or ():
        model.split_topic(topic, corpus, parts)
    for topic, name in rename:
        model.rename_topic(topic, name)
    for topics in hide:
        model.hide_topics(topics)


def _print(model: Any, earlier: list[Any]) -> None:
    """List the edits, and then the topics that this run changed."""
    for undone in (edit for edit in earlier if edit not in model.edits_):
        print(display.printable(f"Undone: {undone}"))
    print("Edits:" if model.edits_ else "There are no edits: the topics are as they were fitted.")
    for number, edit in enumerate(model.edits_, 1):
        print(display.printable(f"{number:4}. {edit}"))
    changed = {number for edit in {*earlier} ^ {*model.edits_} for number in (*edit.topics, *edit.results)}
    for row in model.topic_table().query("topic in @changed", local_dict={"changed": changed}).itertuples():
        print("\n" + display.printable(f"Topic {row.topic}, {row.share:.1%}: {row.name}"))
        print(display.printable(f"  {row.words}"))
