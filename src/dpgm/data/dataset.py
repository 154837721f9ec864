"""What a latent-variable model is given, with everything that belongs to each input record."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from dpgm import store
from dpgm.data.account import EMPTY, OK, Account
from dpgm.data.records import Records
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

    @classmethod
    def of_texts(cls, records: Records) -> Self:
        """Keep every record that was read, and the texts that are not empty."""
        assert records.texts is not None
        status = np.array([OK if text.strip() else EMPTY for text in records.texts], object)
        status[list(records.problems)] = list(records.problems.values())
        texts = list(compress(records.texts, status == OK))
        account = Account({"Text column": ", ".join(records.columns["text"])})
        return cls("texts", texts, records.ids, status, records.metadata, dict(records.columns), account, records.files)

    def with_account(self, warnings: list[str]) -> Self:
        """Complete the account, or refuse data of which nothing can be used."""
        reasons = Counter(self.status[~self.is_usable].tolist())
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        if not len(self.values):
            remedy = "If they are in a table, name their column with --text" * (self.kind == "texts")
            raise InputError(f"None of the records can be used: {left_out}. {remedy or 'Check the input'}.")
        facts = {"Records": f"{len(self.ids):,}"} | self.account.facts
        facts |= {"Id": self.columns.get("id") or "", "Labels": self.columns.get("labels") or "", "Left out": left_out}
        return replace(self, account=Account({label: fact for label, fact in facts.items() if fact}, warnings))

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
        with store.restoring(path):
            if header["holds"] == "texts":
                values = header["texts"]
            else:
                values = arrays["values"].astype(header["type"], copy=False)
                values = pd.DataFrame(values, columns=header["names"], copy=False) if header["names"] else values
            ids, status = header["ids"], np.array(header["status"], object)
            if len(status) != len(ids) or len(values) != np.count_nonzero(status == OK):
                raise ValueError("The rows do not match.")
            metadata = pd.DataFrame(header["metadata"], index=pd.RangeIndex(len(ids)))
            columns, account = header["columns"], Account.from_json(header["account"])
            if columns.get("labels") not in (None, *metadata):
                raise ValueError("The labels are missing.")
            return cls(header["holds"], values, ids, status, metadata, columns, account)


def read_columns(path: store.StrPath) -> dict[str, Any]:
    """Return the `columns` of a stored dataset."""
    return dict(store.read(path, "data", VERSION)[0].get("columns", {}))


def as_bytes_if_exact(values: np.ndarray) -> np.ndarray:
    """Pixels and small counts take one byte each, whatever type they came in."""
    if values.dtype != np.uint8 and values.min() >= 0 and values.max() <= 255:
        small = values.astype(np.uint8)
        return small if np.array_equal(small, values) else values
    return values
