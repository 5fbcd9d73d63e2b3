"""The rows of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolkeep.data.reading.faults import Unreadable
from toolkeep.errors import require


def parquet_rows(path: Path) -> Iterator[tuple[int, Any]]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        with path.open("rb") as file:
            batches = parquet.ParquetFile(file).iter_batches(batch_size=1000)
            yield from enumerate((row for b in batches for row in b.to_pylist(maps_as_pydicts="strict")), 1)
    except (arrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise Unreadable(f"not a readable Parquet file ({error}); fetch or write it again") from error
