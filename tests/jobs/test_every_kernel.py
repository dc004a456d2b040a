"""Every GPU kernel on small odd shapes, in few jobs: quick enough to run under compute-sanitizer."""

import itertools

import numpy as np
import pytest
from checks import TYPES, assert_all_same
from filter_cases import check_cases, random_case
from test_matmul import check_tiled, factors

RANKS = [1, 3, 4]


@pytest.mark.parametrize("ranks", RANKS)
def test_filters(gpubatch, ranks):
    rng = np.random.default_rng(ranks)
    kinds = [("stencil", (3, 3)), ("stencil", (5, 7)), ("mean", (3, 3)), ("mean", (7, 5)), ("mean", (43, 3))]
    shapes = itertools.cycle([(37, 53), (19, 301, 3), (5, 7), (2, 11, 9, 2), (61, 1)])
    cases = [random_case(rng, op, next(shapes), size, dtype) for (op, size), dtype in itertools.product(kinds, TYPES)]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize("ranks", RANKS)
def test_products(gpubatch, ranks):
    check_tiled(gpubatch, factors([(3, 5, 7), (131, 37, 67), (5, 16_391, 3)]), ranks=ranks)


@pytest.mark.parametrize("ranks", RANKS)
def test_elementwise(gpubatch, ranks):
    steps = {
        "noise": {"op": "generate", "rows": 37, "columns": 71, "channels": 3, "pattern": "normal"},
        "whole": {"op": "copy", "input": "noise", "rows": "3:", "dtype": "int16"},
        "turned": {"op": "transpose", "input": "whole"},
        "naive": {"op": "mean", "input": "turned", "method": "naive"},
        "table": {"op": "generate", "rows": 19, "columns": 7},
        "gram": {"op": "matmul", "a": "table", "b": "table", "transpose_a": "yes", "alpha": 3, "method": "naive"},
    }
    assert_all_same(gpubatch.compute(steps, ranks=ranks), gpubatch.compute(steps, backend="cpu"))
    gpubatch.run({**steps, "same": {"op": "compare", "a": "noise", "b": "noise"}}, ranks=ranks)
