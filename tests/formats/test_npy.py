import numpy as np
import pytest

from pcaserve.formats.media import NPY
from tests.formats.bodies import npy


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", "<f2", "<i8", ">i2", "u1"])
def test_npy_of_any_real_type_and_order(read, dtype, order):
    values = np.asarray(np.arange(12).reshape(4, 3), dtype, order)
    assert read.score(npy(values), 3, NPY) == read.fit(npy(values), NPY)[1] == values.tolist()
    coarsest = values.dtype if values.dtype.kind == "f" else float
    assert read.table(npy(values), NPY).epsilon == np.finfo(coarsest).eps


@pytest.mark.parametrize("order", "CF")
def test_a_long_npy_is_read_in_blocks_as_often_as_asked(read, refusal, order):
    values = np.asarray(np.random.default_rng(0).normal(size=(30_000, 40)), order=order)
    table = read.table(npy(values), NPY)
    for _ in range(2):
        assert len(blocks := list(table.blocks())) > 1
        assert np.array_equal(np.vstack(blocks), values)
    values[29_000, 3] = np.inf
    assert "Row 29001, column 4" in refusal(read.table, npy(values), NPY)
    assert "Row 29001, column 4" in refusal(lambda: list(read.batch(npy(values), 40, NPY).blocks))


def test_npy_gaps_and_huge_values(read):
    assert read.score(npy([[np.nan, 1e300]]), 2, NPY) == [[None, 1e300]]
    assert read.score(npy(np.float32([[-999.9]])), 1, NPY, missing_values=("-999.9",)) == [[None]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (npy(np.ones((2, 2), bool)), "422 not_a_number"),
        (npy(np.ones((2, 2), complex)), "422 not_a_number"),
        (npy(np.ones((2, 2), object), allow_pickle=True), "422 not_a_number"),
        (npy(np.ones(2, "f8,f8")), "422 not_a_number"),
        (npy(np.ones(2)), "422 bad_shape"),
        (npy(np.ones((0, 2))), "422 no_rows"),
        (npy(np.ones((2, 2)))[:-1], "400 malformed_body"),
        (npy(np.ones((2, 2))).replace(b"(2, 2), }        ", b"(999999999, 2), }"), "promises"),
        (npy(np.ones((2, 2))).replace(b"(2, 2), }  ", b"(-2, -2), }"), "422 bad_shape"),
        (b"a,b\n1,2\n", "400 malformed_body"),
    ],
    ids=range(10),
)
def test_bad_npy_is_refused(read, refusal, content, expected):
    assert expected in refusal(read.fit, content, NPY)
