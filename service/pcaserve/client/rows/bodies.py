"""Whatever the caller passes as rows: a file, or one of the kinds of table."""

import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import IOBase
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from pcaserve.client.errors import invalid
from pcaserve.client.rows.frames import Frame, PandasFrame, PolarsFrame
from pcaserve.client.rows.tables import CHUNK_BYTES, Records, Rows, Sparse, Table, as_array
from pcaserve.client.transport.session import Body, Chunks


@dataclass(frozen=True)
class File:
    """A file for the service to parse. Without `content_type`, its name tells its format."""

    path: str | PathLike[str]
    content_type: str | None = None

    def body(self) -> Body:
        path = Path(self.path)
        content_type, opening, closing = self.content_type, "", ""
        if not content_type:
            boundary, name = secrets.token_hex(16), quote(path.name, errors="replace")
            content_type = f"multipart/form-data; boundary={boundary}"
            disposition = f'Content-Disposition: form-data; name="file"; filename="{name}"'
            opening, closing = f"--{boundary}\r\n{disposition}\r\n\r\n", f"\r\n--{boundary}--\r\n"
        path.stat()  # a missing file should fail here, and not halfway through a request

        def chunks() -> Iterator[bytes]:
            with path.open("rb") as file:
                yield opening.encode()
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")
                yield closing.encode()

        return Body(content_type, Chunks(chunks))


def table_of(rows: Rows) -> Table:
    table = rows if isinstance(rows, Table) else _wrap(rows)
    if 0 in table.shape:
        raise invalid("no_rows", "The table has no rows or no columns. Send at least one of each.")
    return table


def whole_body(rows: Rows) -> Body:
    """All rows in one body, which is made as it is sent. A path stands for its file."""
    if isinstance(rows, PathLike) or (isinstance(rows, str) and "\n" not in rows):
        rows = File(rows)
    if isinstance(rows, File):
        return rows.body()
    table = table_of(rows)
    return Body(table.content_type, Chunks(lambda: table.encode(slice(0, table.shape[0]))))


def pandas_frame(rows: Rows) -> PandasFrame | None:
    if _is_list(rows) and _is(rows[0], "pandas", "Series"):
        rows = sys.modules["pandas"].DataFrame(rows)
    return PandasFrame(rows) if _is(rows, "pandas", "DataFrame") else None


def _wrap(rows: Rows) -> Table:
    """Whatever names its columns must not become an array, which is matched by position."""
    if frame := pandas_frame(rows):
        return frame
    if _is(rows, "polars", "DataFrame"):
        return PolarsFrame(rows)
    if _is(rows, "pyarrow", "Table", "RecordBatch"):
        return Frame(rows)
    if _is(rows, "scipy.sparse", "sparray", "spmatrix") and rows.ndim == 2:
        return Sparse(rows.tocsr())
    if _is_list(rows) and all(isinstance(row, Mapping) for row in rows):
        return Records(rows)
    if _is_list(rows) and all(hasattr(row, "_asdict") for row in rows):
        return Records([row._asdict() for row in rows])
    if isinstance(rows, Mapping):
        remedy = "Send one row as [row], and a dict of columns as a frame."
    elif isinstance(rows, str | bytes | PathLike | File | IOBase):
        remedy = "Read the file into a frame. A path will do for a fit, and File for `forward`."
    elif hasattr(type(rows), "columns"):
        remedy = "Convert it to a pandas, polars or Arrow table."
    elif not isinstance(rows, Sequence) and not hasattr(rows, "__array__"):
        remedy = "Send an array, a frame, or a list of lists or of dicts."
    else:
        return Table(as_array(rows))
    raise invalid("bad_shape", f"The rows cannot be of type {type(rows).__name__}. {remedy}")


def _is_list(rows: Rows) -> bool:
    return isinstance(rows, Sequence) and len(rows) > 0


def _is(rows: Rows, module: str, *kinds: str) -> bool:
    """Imports nothing: whoever holds such an object has loaded its library."""
    library = sys.modules.get(module)
    return bool(library) and isinstance(rows, tuple(getattr(library, kind) for kind in kinds))
