"""Tables of any library, to and from Arrow, which the native module reads.

The libraries are imported where they are used, so that the `forage` command starts without them.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from forage._options import Id

Table: TypeAlias = Any
"""A pandas or Polars data frame, or an Arrow table."""
Data: TypeAlias = Any
"""A table, a dict of columns, a list of dicts or a file's path; or a list of tables and paths."""
Output: TypeAlias = Literal["pandas", "polars", "arrow"]
Column: TypeAlias = Any

LIBRARIES: dict[str, Output] = {"pandas": "pandas", "polars": "polars", "pyarrow": "arrow"}


def library_of(data: object) -> Output | None:
    return LIBRARIES.get(type(data).__module__.partition(".")[0])


def check_output(output: Output | None) -> Output | None:
    if output not in (None, *get_args(Output)):
        raise ValueError(f"output: expected one of {get_args(Output)}, not {output!r}")
    return output


def convert(table: Table, output: Output | None) -> Table:
    """An Arrow table as one of the library that `output` names, by default pandas."""
    if output == "polars":
        import polars as pl

        return pl.from_arrow(table)
    return table if output == "arrow" else table.to_pandas()


def is_table(data: object) -> bool:
    """Whether it is one table or file, and not a list of rows."""
    return (
        isinstance(data, str | os.PathLike | Mapping) or bool(library_of(data)) or hasattr(data, "__arrow_c_stream__")
    )


def sources(name: str, data: Data) -> list[Path | tuple[str, Table]]:
    """The paths and named tables in the argument called `name`."""
    if data is None:
        return []
    if isinstance(data, str | os.PathLike):
        return [Path(data).expanduser()]
    if isinstance(data, list | tuple) and not (data and all(isinstance(row, Mapping) for row in data)):
        return [source for at, part in enumerate(data) for source in sources(f"{name}[{at}]", part)]
    table = to_arrow(name, data)
    if table.num_columns == 0:
        raise ValueError(f"{name}: the table has no columns")
    return [(name, table)]


def all_sources(events: Data, items: Data, friends: Data, users: Data = None) -> list[list[Path | tuple[str, Table]]]:
    return [sources("events", events), sources("items", items), sources("friends", friends), sources("users", users)]


def to_arrow(name: str, data: Data) -> Table:
    import pyarrow as pa

    if isinstance(data, list | tuple):
        data = {key: [row.get(key) for row in data] for key in dict.fromkeys(key for row in data for key in row)}
    if library_of(data) == "pandas" and hasattr(data, "columns"):
        levels = [level for level in data.index.names if level is not None and level not in data.columns]
        columns = [*((level, data.index.get_level_values(level)) for level in levels), *data.items()]
    elif isinstance(data, Mapping):
        columns = list(data.items())
    elif library_of(data) == "polars" and hasattr(data, "lazy"):
        return data.lazy().collect().to_arrow()
    elif hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return pa.table(data)
    else:
        raise TypeError(f"{name} must be a path or a table, not {type(data).__name__}")
    return pa.table([to_column(values) for _, values in columns], names=[str(label) for label, _ in columns])


def to_column(values: Iterable[object]) -> Column:
    import pandas as pd
    import pyarrow as pa

    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str):
        raise TypeError(f"expected a column of values, not {values!r}")
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    values = values if hasattr(values, "dtype") else list(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Such as the 71053 and "85123A" that a spreadsheet leaves in one column.
        return pa.array(pd.Series(values, dtype=object).astype("string"))


def user_column(users: Iterable[Id]) -> tuple[Column, Table]:
    """The users as given, and as a batch for the native module."""
    import pyarrow as pa

    if hasattr(users, "columns") or isinstance(users, Mapping | bytes):
        raise TypeError(f"users must be a list or one column of ids, not a {type(users).__name__}")
    given = to_column(users)
    given = given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given
    if any(given.is_null(nan_is_null=True).unique().to_pylist()):
        raise ValueError("users: some are missing")
    return given, pa.record_batch([given], names=["user"])


def slates(batches: Sequence[Table], users: Column = None) -> Table:
    """The native module's batches as one table, with the user of each slate if `users` are given."""
    import pyarrow as pa

    table = pa.Table.from_batches(batches)
    return table.remove_column(0) if users is None else table.set_column(0, "user", users.take(table["slate"]))


def from_rows(rows: Sequence[Mapping[str, object]], output: Output | None) -> Table:
    return convert(to_arrow("rows", rows), output)
