"""Cut a text body into blocks of whole lines."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import TypeAlias

from pcaserve.errors import Malformed, TooLarge
from pcaserve.formats.body import open_content, size_of
from pcaserve.formats.source import Upload

Blocks: TypeAlias = Iterator[tuple[bytes, float]]  # each with the share of the body that is read

_BLOCK_BYTES = 4 << 20
_BYTES_A_COLUMN = 64  # room for a long name, or a key and its value


def line_blocks(upload: Upload, quoted: bool = False) -> Blocks:
    """With `quoted`, a quoted cell is kept whole."""
    size = size_of(upload.content)
    longest = max(_BLOCK_BYTES, upload.limits.max_columns * _BYTES_A_COLUMN)
    with open_content(upload.content) as file:
        start = len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0
        wanted = _BLOCK_BYTES
        while start < size:
            file.seek(start)
            block = file.read(wanted)
            end = len(block) if start + wanted >= size else _last_row_end(block, quoted)
            if end:
                start += end
                yield block[:end], start / size
            elif wanted < longest:
                wanted = min(2 * wanted, longest)
            else:
                raise TooLarge(
                    "too_many_columns",
                    f"A line is longer than the limit of {longest:,} bytes, which allows for "
                    f"{upload.limits.max_columns:,} columns. Put each row on a line of its own.",
                )


def decode(block: bytes) -> str:
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        raise Malformed(
            "bad_encoding",
            f"The body is not UTF-8 text: it has the byte {block[error.start]:#04x}. Save it as "
            "UTF-8 (in Excel: CSV UTF-8), or correct the Content-Type if it is not text.",
        ) from error


def _last_row_end(block: bytes, quoted: bool) -> int:
    """Where the last whole row ends, or 0."""
    end = _line_start(block, len(block) - 1)  # the last byte may be half of a CR LF
    if not quoted:
        return end
    # Often only the header has quotes, and a search is many times faster than a count.
    cut, quotes = end, block.count(b'"', 0, block.rfind(b'"', 0, end) + 1)
    while quotes % 2:
        earlier = _line_start(block, block.rfind(b'"', 0, cut))
        quotes -= block.count(b'"', earlier, cut)
        cut = earlier
    return cut or end  # a lone quote, as in 5" pipe, opens no cell


def _line_start(block: bytes, position: int) -> int:
    return (block.rfind(b"\n", 0, position) + 1) or (block.rfind(b"\r", 0, position) + 1)
