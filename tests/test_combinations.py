"""A quick slice of benchmarks/combinations.py."""

import warnings

from combinations import run


def test_random_options_give_a_result_that_agrees_with_itself_or_a_refusal():
    with warnings.catch_warnings():
        results = [run(number) for number in range(20)]
    assert set(results) == {"fitted", "refused"}
