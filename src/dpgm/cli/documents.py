"""dpgm documents"""

from __future__ import annotations

import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Overwrite, Quiet, Source, Switch
from dpgm.cli.naming import Topics, flattened
from dpgm.cli.outputs import guard_table
from dpgm.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MARKED_WORDS = 50
_OPENING = 240  # characters


def documents(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    topic: Topics = None,
    like: str | None = None,
    like_text: str | None = None,
    explained: Switch = False,
    tidy: Switch = False,
    number: Annotated[int | None, Parameter(alias="-n")] = None,
    period: str | None = None,
    where: list[str] | None = None,
    passages: Switch = False,
    min_share: float | None = None,
    out: Path | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
) -> None:
    """Read the topics' best examples, documents like a given one, or those that the topics explain least.

    The documents are those that were fitted, or others that you name.

    Parameters
    ----------
    topic
        Show the examples of these topics alone, given by their numbers or names.
    like
        Find documents like the one with this id.
    like_text
        Find documents like this new text.
    explained
        Say how well the topics explain each document, the worst first.
    tidy
        Write a row for each document and topic to --out, with the documents' columns.
    number
        How many to show: 10, or 3 for each topic. With --explained and --out, all.
    period
        Keep to a time, such as 1990, 2024-03 or 1990s, or to a span, such as 1990..1999.
    where
        Keep to a group, as in --where party=Whig. Repeat it for more groups or columns.
    passages
        With --explained or --tidy: a row for each passage of documents that were split.
    min_share
        With --tidy: leave out shares below this.
    out
        Write a .csv, .tsv or .parquet table, with the whole texts of any examples.
    """
    from dpgm import results
    from dpgm.analysis import reading as analysis
    from dpgm.analysis.tidy import tidy_documents

    views = {"--topic": topic, "--like": like, "--like-text": like_text, "--explained": explained, "--tidy": tidy}
    if len(asked := [name for name, value in views.items() if value not in (None, False)]) > 1:
        raise InputError(f"Give either {asked[0]} or {asked[1]}.")
    if (min_share is not None and not tidy) or (passages and not (tidy or explained)):
        raise InputError("--min-share goes with --tidy, and --passages with --tidy or --explained.")
    if tidy and (out is None or number is not None):
        raise InputError("--tidy writes every document to a table. Give it --out, and no --number.")
    narrator, fit = display.Narrator(quiet), reading.Fit(fitted, n_jobs)
    fit.require_topics("dpgm documents")
    check_output = guard_table(out, overwrite, fit.file)
    model, choice = fit.model, dict[str, Any](period=period, where=_groups(where or []))
    n = (10 if asked else 3) if number is None else number
    with narrator.compiling():
        corpus = reading.Reader(narrator, source, n_jobs, check_output).given_or_stored(fit, inputs, None)
        if tidy:
            table = tidy_documents(model, corpus, min_share=min_share or 0, passages=passages, **choice)
        elif explained and out is not None and number is None:
            table = analysis.document_fit(model, corpus, passages=passages, **choice)
        elif explained:
            table = analysis.least_explained(model, corpus, n, passages=passages, **choice)
        elif like is not None or like_text is not None:
            table = analysis.similar_documents(model, corpus, like, n, text=like_text, **choice)
        else:
            table = analysis.representative_documents(model, corpus, flattened(topic), n, **choice)
    if out is not None:
        results.write_table(table, out)
        narrator.say(f"Wrote {display.counted(len(table), 'row')} to {out}.")
    if json:
        print(table.to_json(orient="records", date_format="iso", indent=2, default_handler=str))
    elif out is None:
        _print(model, table, "explained" if explained else "like" if like or like_text else "examples")


def _groups(conditions: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for condition in conditions:
        column, sign, value = condition.partition("=")
        if not (sign and column.strip()):
            raise InputError(f"--where takes a column and a value, as in party=Whig, not {condition!r}.")
        groups.setdefault(column.strip(), []).append(value.removeprefix("=").strip())
    return groups


def _print(model: Any, table: pd.DataFrame, view: str) -> None:
    import pandas as pd

    from dpgm.data.sources.columns import TITLE_NAMES
    from dpgm.data.sources.table import name_key
    from dpgm.data.text.tokenizer import Tokenizer
    from dpgm.report.excerpts import excerpt

    if table.empty:
        print("No document fits.")
    elif view == "explained":
        print("Gain: how many times likelier the topics make a word than its frequency does. At 1, they add nothing.")
    words = dict(zip(model.topic_numbers_.tolist(), model.top_words(_MARKED_WORDS), strict=True))
    width, last = min(100, max(40, shutil.get_terminal_size().columns - 1)), None
    title = next((name for name in table if name_key(str(name)) in TITLE_NAMES), None)
    for row in table.to_dict("records"):
        heading = str(row[title]) if title and pd.notna(row[title]) else ""
        text = row.get("text", "").removeprefix(f"{heading}\n\n")
        if view == "examples":
            if row["topic"] != last:
                print(("" if last is None else "\n") + display.printable(f"Topic {row['topic']}: {row['name']}"))
            last, figures = row["topic"], f"{row['share']:.0%} this topic"
            text = "".join(excerpt(text, words[last], model.tokenizer_ or Tokenizer()))
        else:
            figures = f"similarity {row['similarity']:.2f}" if view == "like" else f"gain {row['gain']:.2f}"
            text = (
                textwrap.shorten(text[: 4 * _OPENING], _OPENING, placeholder=" …") if " " in text else text[:_OPENING]
            )
        print(display.printable(f"{row['rank']:4}. {_source(row, model)}: {figures}"))
        for part in (heading and f"“{heading}”", text):
            for line in textwrap.wrap(display.printable(part), width - 6):
                print(f"      {line}")


def _source(row: dict[Any, Any], model: Any) -> str:
    passage = f", passage {row['passage']}" if display.row_noun(model) == "passage" and "passage" in row else ""
    period = row.get("period") if hasattr(model, "periods_") else None
    return row["id"] + passage + (f" ({period})" if isinstance(period, str) and period not in row["id"] else "")
