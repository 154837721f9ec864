"""The record of a run, as labelled lines for the page."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from dpgm.errors import counted
from dpgm.report.text import clip

_MOST_INPUTS = 10
# They can hold the very names that were taken out of the vocabulary, or out of a topic's name by a later edit.
_PRIVATE = ("words.stop_words", "words.keep_words", "words.variants", "rename", "merge", "split", "hide")
_HEADINGS = {"fit": "Fitted", "edit": "Edited", "update": "Updated"}


def steps_of(record: Mapping[str, Any], excerpts: bool) -> list[dict[str, Any]]:
    """Return each step's heading, files and other facts. Of many files, the names are ids, and so go with excerpts."""
    steps = []
    for step in record["steps"]:
        inputs, settings = step["inputs"] or [], _flat(step["settings"])
        shown = inputs[:_MOST_INPUTS] if excerpts or len(inputs) == 1 else []
        shown += [value["$file"] for _, value in settings if isinstance(value, dict) and "$file" in value]
        lines = [
            (_label(name), _text(value) if excerpts or name not in _PRIVATE else "in the record only")
            for name, value in settings
            if _is_told(name, value)
        ]
        if step["command"] == "fit" and step["inputs"] is None:
            lines.append(("input", "data that came from no file; the folder of results holds them"))
        if step["versions"]:
            lines.append(("versions", ", ".join(f"{name} {version}" for name, version in step["versions"].items())))
        steps.append(
            {
                "heading": _HEADINGS.get(step["command"], "Made or changed in a way that was not recorded"),
                "files": [(clip(_name(file), 100), _size(file), clip(file["sha256"], 64)) for file in shown],
                "n_unlisted": sum(file not in shown for file in inputs),
                "lines": [(clip(label, 100), clip(value, 400)) for label, value in lines],
            }
        )
    return steps


def _flat(settings: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Name each of a group's settings, as in words.min_df, and give each file of a list by itself."""
    flat = []
    for name, value in settings.items():
        is_group = name in ("options", "source", "words", "numbers", "refits") and isinstance(value, dict)
        for label, part in [(f"{name}.{key}", part) for key, part in value.items()] if is_group else [(name, value)]:
            has_files = isinstance(part, list) and any(isinstance(item, dict) for item in part)
            flat += [(label, item) for item in part] if has_files else [(label, part)]
    return flat


def _is_told(name: str, value: Any) -> bool:
    """The model's other options have a list of their own on the page."""
    is_set = value is not None and value is not False and value not in ([], ())
    return name == "options.random_state" or (is_set and name != "model" and not name.startswith("options."))


def _label(name: str) -> str:
    return "seed" if name == "options.random_state" else name.rpartition(".")[2].replace("_", " ")


def _text(value: Any) -> str:
    if isinstance(value, dict) and "$file" in value:
        return _name(value["$file"])
    if value is None or (isinstance(value, dict) and "$object" in value):
        return "not recorded"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "yes" if value is True else str(value)


def _name(file: Mapping[str, Any]) -> str:
    """The page is sent around, and so names no folder."""
    return PurePosixPath(file["name"]).name or str(file["name"])


def _size(file: Mapping[str, Any]) -> str:
    return (f"{counted(file['files'], 'file')}, " if "files" in file else "") + counted(file["bytes"], "byte")
