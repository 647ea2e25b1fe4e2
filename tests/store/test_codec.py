from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pcaserve.pca.arrays import Floats
from pcaserve.store.codec import decode, encode


@dataclass(frozen=True)
class Leaf:
    values: Floats
    weight: float


@dataclass(frozen=True)
class Tree:
    leaves: tuple[Leaf, ...]
    spare: Leaf | None
    mode: bool | Literal["zca"]


LEAVES = st.builds(
    Leaf, arrays(float, array_shapes(min_dims=0, min_side=0)).map(np.transpose), st.floats()
)
TREES = st.builds(
    Tree,
    st.lists(LEAVES, max_size=3).map(tuple),
    st.none() | LEAVES,
    st.sampled_from([True, "zca"]),
)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(TREES)
def test_values_come_back_exactly(tree):
    restored = decode(Tree, encode(tree))
    assert (restored.mode, restored.spare is None) == (tree.mode, tree.spare is None)
    for before, after in zip(tree.leaves, restored.leaves, strict=True):
        np.testing.assert_array_equal(after.values, before.values, strict=True)
        np.testing.assert_equal(after.weight, before.weight)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff" * 100,
        encode(Leaf(np.ones(1), 1.0)),
        encode(Tree((), None, "pca")),
        encode(Tree((1,), None, True)),
    ],
    ids=["empty", "junk", "another class", "unknown literal", "wrong item"],
)
def test_anything_but_the_expected_class_is_refused(content):
    with pytest.raises(ValueError, match="not an encoded Tree"):
        decode(Tree, content)
