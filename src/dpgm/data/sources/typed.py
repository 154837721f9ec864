"""Tables whose columns have types: Parquet, pandas, Polars and Arrow."""

from typing import Any

from dpgm.data import spool
from dpgm.data.sources.content import Content, damaged
from dpgm.data.sources.table import Table, distinct_names
from dpgm.errors import InputError


def read_parquet(content: Content) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        file, batches = ParquetFile(content.arrow()), []
        content.job.expansion.add_cells(file.metadata.num_rows, content.name)
        for batch in file.iter_batches(batch_size=1024):
            content.job.expansion.add(batch.nbytes, content.name)
            batch.validate(full=True)
            batches.append(spool.current().keep_batch(batch))
        return read_frame(pa.Table.from_batches(batches, file.schema_arrow), content.name)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(content.name, error) from error


def read_frame(frame: Any, name: str) -> Table:
    """Read a pandas table or series, or anything that offers Arrow's stream interface, as Polars does."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame | pd.Series):
        frame = _from_arrow(frame)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(frame.name or "text")
    names = list(frame.columns)
    columns = [frame.iloc[:, index].reset_index(drop=True) for index in range(len(names))]
    # An index of bare row positions says nothing, but one with a name or labels identifies the rows.
    index = frame.index
    has_labels = any(index.names) or not pd.api.types.is_integer_dtype(index)
    if has_labels:
        names += [level or "index" for level in index.names]
        columns += [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
    names = distinct_names(names)
    id = names[-1] if has_labels and index.nlevels == 1 and index.is_unique else None
    return Table(name, dict(zip(names, columns, strict=True)), id=id)


def _from_arrow(source: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give paths or tables; for strings, use Corpus.from_texts."
        )
    table = pa.table(source) if hasattr(source, "schema") else pa.table({"text": pa.chunked_array(source)})
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    # Without these, whole numbers with a gap become floats, and long ids lose their last digits.
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.int32(): pd.Int32Dtype()}
    if not spool.current().is_full:
        return table.to_pandas(types_mapper=whole.get)

    def as_it_lies(kind: pa.DataType) -> Any:
        """Strings and lists stay mapped, and do not become objects."""
        is_plain = pa.types.is_dictionary(kind) or (pa.types.is_primitive(kind) and not pa.types.is_date(kind))
        return whole.get(kind) if is_plain else pd.ArrowDtype(kind)

    return table.to_pandas(types_mapper=as_it_lies)
