"""Sharing work among threads."""

import time

import pytest

from pcaserve.pca.parallel import in_parallel, thread_count, using_threads

CELLS = 2**16


def test_results_keep_their_order():
    with using_threads(3):
        assert list(in_parallel(lambda piece: -piece, range(100), CELLS)) == [*range(0, -100, -1)]
        assert thread_count() == 3


@pytest.mark.parametrize("faulty", [0, 1, 5])
def test_no_work_goes_on_after_an_error(faulty):
    finished = []

    def work(piece):
        time.sleep(0.01)
        if piece == faulty:
            raise ValueError(piece)
        finished.append(piece)

    with using_threads(2), pytest.raises(ValueError, match=str(faulty)):
        list(in_parallel(work, range(10), CELLS))
    at_the_error = len(finished)
    time.sleep(0.05)
    assert len(finished) == at_the_error
