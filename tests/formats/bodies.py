"""One table in every body format."""

import json
from io import BytesIO

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from pcaserve.formats.media import ARROW, CSV, JSON, NDJSON, PARQUET, XLSX

FORM = "multipart/form-data; boundary=cut"


def npy(array, **options):
    np.save(file := BytesIO(), array, **options)
    return file.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := BytesIO(), **options)
    return file.getvalue()


def arrow(columns, **options):
    table, file = pa.table(columns), BytesIO()
    options = pa.ipc.IpcWriteOptions(**options)
    with pa.ipc.new_stream(file, table.schema, options=options) as writer:
        writer.write_table(table)
    return file.getvalue()


def xlsx(*sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(file := BytesIO())
    return file.getvalue()


def form(*parts):
    """Each part is its disposition after `name=`, any more header lines, and its content."""
    pieces = [
        f"--cut\r\nContent-Disposition: form-data; name={head}\r\n\r\n".encode() + data + b"\r\n"
        for head, data in parts
    ]
    return b"".join(pieces) + b"--cut--\r\n"


def _rows(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


def _records(columns):
    return [dict(zip(columns, row, strict=True)) for row in _rows(columns)]


def _csv(columns):
    rows = [["" if cell is None else str(cell) for cell in row] for row in _rows(columns)]
    return "\n".join(map(",".join, [list(columns), *rows])).encode()


# From a mapping of names to columns, to a body and its type.
NAMED_FORMATS = {
    "csv": lambda columns: (_csv(columns), CSV),
    "json": lambda c: (json.dumps({"columns": list(c), "rows": _rows(c)}), JSON),
    "records": lambda columns: (json.dumps({"rows": _records(columns)}), JSON),
    "ndjson": lambda columns: ("\n".join(map(json.dumps, _records(columns))), NDJSON),
    "parquet": lambda columns: (parquet(columns), PARQUET),
    "arrow": lambda columns: (arrow(columns), ARROW),
    "xlsx": lambda columns: (xlsx([list(columns), *_rows(columns)]), XLSX),
    "form": lambda columns: (form(('"file"; filename="x.csv"', _csv(columns))), FORM),
}
