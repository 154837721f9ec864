"""A learner's state as JSON and arrays, and back into a learner that was built as the first one was.

An object lists in `LASTING` the attributes that its steps change. If its shape can change too, it has a method
`reshape(saved)`, which is handed an outline of those attributes before they are restored: a dictionary for each
object, in which numbers, strings and None stand as they are.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]


class Codec(NamedTuple):
    """Turns a foreign type into plain values, and `restore(current, plain)` turns them back."""

    kind: type
    plain: Callable[[Any], Any]
    restore: Callable[[Any, Any], Any]


def _restore_generator(generator: np.random.Generator, saved: Any) -> np.random.Generator:
    generator.bit_generator.state = saved
    return generator


# `dpgm.inference.lasting` adds torch's types.
CODECS = {"generator": Codec(np.random.Generator, lambda generator: generator.bit_generator.state, _restore_generator)}


def capture(value: Any, arrays: Arrays) -> Any:
    """Return `value` as JSON. Its arrays are added to `arrays`, and not copied."""
    if isinstance(value, np.ndarray | np.generic):
        arrays[name := str(len(arrays))] = np.atleast_1d(value)
        return {"array": name, "shape": None if isinstance(value, np.generic) else value.shape}
    if value is None or isinstance(value, int | float | str):
        return value
    if hasattr(value, "LASTING"):
        return {"object": {name: capture(getattr(value, name), arrays) for name in value.LASTING}}
    for name, codec in CODECS.items():
        if isinstance(value, codec.kind):
            return {"codec": name, "plain": capture(codec.plain(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [[key, capture(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [capture(item, arrays) for item in value]}
    raise TypeError(f"A {type(value).__name__} cannot be put in a checkpoint. Give its class a LASTING.")


def restore(current: Any, saved: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Return what `capture` saved. Wherever it can, it writes into `current`, so that others' references hold."""
    match saved:
        case {"array": name, "shape": None}:
            return arrays[name][0]
        case {"array": name, "shape": shape}:
            array = arrays[name].reshape(shape)
            if not (isinstance(current, np.ndarray) and (current.shape, current.dtype) == (array.shape, array.dtype)):
                return array
            current[...] = array
        case {"object": attributes}:
            if hasattr(current, "reshape") and hasattr(current, "LASTING"):
                current.reshape(_outline(saved))
            for name in current.LASTING:
                setattr(current, name, restore(getattr(current, name), attributes[name], arrays))
        case {"codec": name, "plain": plain}:
            return CODECS[name].restore(current, restore(None, plain, arrays))
        case {"dict": pairs}:
            current = current if isinstance(current, dict) else {}
            items = {key: restore(current.get(key), item, arrays) for key, item in pairs}
            current.clear()
            current.update(items)
        case {"list": items}:
            current = current if isinstance(current, list) else []
            current[:] = _restore_each(current, items, arrays)
        case {"tuple": items}:
            values = _restore_each(current if isinstance(current, tuple) else (), items, arrays)
            return getattr(type(current), "_make", tuple)(values)
        case _:
            return saved
    return current


def _restore_each(current: Any, saved: list[Any], arrays: Mapping[str, np.ndarray]) -> list[Any]:
    return [restore(current[place] if place < len(current) else None, item, arrays) for place, item in enumerate(saved)]


def _outline(saved: Any) -> Any:
    is_object = isinstance(saved, dict) and "object" in saved
    return {name: _outline(value) for name, value in saved["object"].items()} if is_object else saved
