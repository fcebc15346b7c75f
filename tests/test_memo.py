"""Memoized results."""

import numpy as np

from hetnet_omics._memo import memoize


def test_only_equal_contents_share_a_result():
    calls = []

    @memoize
    def sum_powers(values, power):
        calls.append(power)
        return (values**power).sum()

    values = np.arange(3)
    assert [sum_powers(values, 1), sum_powers(values.copy(), 1), sum_powers(values, 2)] == [3, 3, 5]
    values[0] = 4
    assert sum_powers(values, 1) == 7
    assert calls == [1, 2, 1]
