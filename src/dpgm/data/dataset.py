"""What a latent-variable model is given, with everything that belongs to each input record."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from dpgm import store
from dpgm.data.account import OK, Account
from dpgm.data.sources.table import strings
from dpgm.errors import InputError

VERSION = 1


@dataclass
class Dataset:
    """Rows of numbers, images or texts. No record is dropped: one that cannot be used has a status that says why.

    Attributes
    ----------
    kind
        "table", "images" or "texts".
    values
        An entry for each record whose status is "ok": an array, a DataFrame of named columns, or strings.
    ids, status, metadata
        An entry or a row for each record.
    columns
        The names chosen from the input, by their roles, such as "id" and "labels".
    files
        Every file that was read.
    """

    kind: str
    values: Any
    ids: Sequence[str]
    status: np.ndarray
    metadata: pd.DataFrame
    columns: dict[str, Any] = field(default_factory=dict)
    account: Account = field(default_factory=Account)
    files: Any = field(default_factory=list)

    @property
    def is_usable(self) -> np.ndarray:
        return self.status == OK

    @property
    def labels(self) -> np.ndarray | None:
        """The label of each entry of `values`."""
        name = self.columns.get("labels")
        return np.array(strings(self.metadata[name]), object)[self.is_usable] if name else None

    def some(self, most: int) -> Any:
        """Return the values, or a fixed random choice of `most` of them."""
        if len(self.values) <= most:
            return self.values
        rows = np.sort(np.random.default_rng(0).choice(len(self.values), most, replace=False))
        return [self.values[row] for row in rows] if self.kind == "texts" else self.values.take(rows, axis=0)

    def save(self, path: store.StrPath) -> None:
        """Store everything in one file. The other columns are stored as text."""
        header = {
            "holds": self.kind,
            "ids": list(self.ids),
            "status": self.status.tolist(),
            "metadata": {name: strings(cells) for name, cells in self.metadata.items()},
            "columns": self.columns,
            "account": asdict(self.account),
        }
        if self.kind == "texts":
            store.write(path, "data", VERSION, header | {"texts": self.values}, {})
            return
        values = np.asarray(self.values)
        header |= {"names": list(getattr(self.values, "columns", ())), "type": values.dtype.name}
        store.write(path, "data", VERSION, header, {"values": as_bytes_if_exact(values)})

    @classmethod
    def load(cls, path: store.StrPath) -> Self:
        header, arrays = store.read(path, "data", VERSION)
        try:
            if header["holds"] == "texts":
                values = header["texts"]
            else:
                values = arrays["values"].astype(header["type"], copy=False)
                values = pd.DataFrame(values, columns=header["names"], copy=False) if header["names"] else values
            ids, status = header["ids"], np.array(header["status"], object)
            if len(status) != len(ids) or len(values) != np.count_nonzero(status == OK):
                raise ValueError("The rows do not match.")
            metadata = pd.DataFrame(header["metadata"], index=pd.RangeIndex(len(ids)))
            return cls(header["holds"], values, ids, status, metadata, header["columns"], Account(**header["account"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: its parts do not fit together. Copy it again, or refit.") from error


def read_columns(path: store.StrPath) -> dict[str, Any]:
    """Return the `columns` of a stored dataset."""
    return dict(store.read(path, "data", VERSION)[0].get("columns", {}))


def as_bytes_if_exact(values: np.ndarray) -> np.ndarray:
    """Pixels and small counts take one byte each, whatever type they came in."""
    if values.dtype != np.uint8 and values.min() >= 0 and values.max() <= 255:
        small = values.astype(np.uint8)
        return small if np.array_equal(small, values) else values
    return values
