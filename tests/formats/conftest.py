from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from pcaserve.errors import ServiceError
from pcaserve.formats.batch import read_batch
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.columns import Layout, Selection
from pcaserve.formats.media import CSV
from pcaserve.formats.training import read_training


class Reader:
    """Reads bodies as the service does, from bytes or from a spooled file."""

    def __init__(self, folder, spooled):
        self.limits = Limits(60_000, max_unpacked_bytes=200 << 20, max_document_bytes=20 << 20)
        self._folders = (folder / str(number) for number in count())
        self._spooled = spooled

    def limit(self, **limits):
        self.limits = replace(self.limits, **limits)

    def table(self, content, media_type=CSV, wanted=None, gzipped=False, **options):
        body, scratch = self._body(content, media_type, gzipped)
        self.progress = []
        wanted = wanted or Selection(**options)
        return read_training(body, wanted, self.limits, scratch, self.progress.append)

    def fit(self, *arguments, **options):
        """The names and the rows, with None for a gap."""
        table = self.table(*arguments, **options)
        values = np.vstack(list(table.blocks()))
        assert values.shape == table.shape
        assert table.reading.missing_cells == np.isnan(values).sum()
        return table.names, _listed(values)

    def ignored(self, *arguments, **options):
        reading = self.table(*arguments, **options).reading
        return {entry.column: entry.reason for entry in reading.ignored_columns}

    def batch(self, content, columns, media_type=CSV, gzipped=False, **options):
        """`columns` are the model's names, or its width."""
        named = not isinstance(columns, int)
        layout = Layout(len(columns), tuple(columns), **options) if named else None
        body, scratch = self._body(content, media_type, gzipped)
        layout = layout or Layout(columns, None, **options)
        return read_batch(body, layout, self.limits, scratch if self._spooled else None)

    def score(self, *arguments, **options):
        blocks = [block.values for block in self.batch(*arguments, **options).blocks]
        assert all(block.dtype == np.float64 and block.flags.c_contiguous for block in blocks)
        return _listed(np.vstack(blocks))

    def labels(self, *arguments, **options):
        labels = {}
        for block in self.batch(*arguments, **options).blocks:
            for name, cells in block.labels.items():
                labels.setdefault(name, []).extend(cells)
        return labels

    def _body(self, content, media_type, gzipped):
        content = content.encode() if isinstance(content, str) else content
        scratch = next(self._folders)
        scratch.mkdir()
        if self._spooled:
            scratch.with_suffix(".upload").write_bytes(content)
            content = scratch.with_suffix(".upload")
        return Body(content, media_type, gzipped), scratch


def _listed(values):
    return np.where(np.isnan(values), None, values).tolist()


@pytest.fixture(params=["bytes", "file"])
def read(request, tmp_path):
    return Reader(tmp_path, spooled=request.param == "file")


@pytest.fixture
def refusal():
    """Calls a function that must raise, and gives 'status code: detail'."""

    def call(function, *arguments, **options):
        with pytest.raises(ServiceError) as caught:
            function(*arguments, **options)
        assert len(caught.value.detail) < 600
        return f"{caught.value.status} {caught.value.code}: {caught.value.detail}"

    return call
