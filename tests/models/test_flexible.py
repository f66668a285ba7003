import numpy as np
import pytest
import scenarios

import pycausalmargin as cm
from pycausalmargin.models.breaks import Breaks
from pycausalmargin.models.flexible import fit_flexible
from pycausalmargin.solvers.cuts import best_cuts


@pytest.mark.parametrize("seed", range(4))
def test_the_best_cut_is_that_of_least_squares_at_every_cut(seed):
    rng = np.random.default_rng(seed)
    x, factor = rng.normal(size=80).round(1), rng.normal(size=80) * (rng.random(80) < 0.8)
    residual = factor * (x > 0.3) + rng.normal(size=80) / 3
    values, explained = np.unique(x[factor != 0]), {}
    for cut in (values[1:] + values[:-1]) / 2:
        if min(np.count_nonzero(factor[x < cut]), np.count_nonzero(factor[x > cut])) >= 8:
            lines = np.column_stack([factor * side * x**power for side in (x < cut, x > cut) for power in (0, 1)])
            explained[cut] = residual @ lines @ np.linalg.lstsq(lines, residual)[0]
    gains, cuts = best_cuts(factor, residual, np.argsort(x)[None], np.sort(x)[None])
    assert cuts[0] == pytest.approx(max(explained, key=explained.get))
    assert gains[0] == pytest.approx(max(explained.values()), rel=1e-3)  # the scan has a ridge of 1e-4


def fit(x, y, units=None):
    return fit_flexible(x, y, np.ones(len(y)), x[:400], units=units, seed=0)


def test_a_step_within_a_step_is_learned_to_the_noise():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 2000, 6))

    def truth(x):
        return 4 * (x[:, 0] > 0.5) * (x[:, 1] < 0.2) + 2 * (x[:, 2] > 0) * x[:, 3]

    model = fit(x, truth(x) + rng.normal(size=2000))
    assert np.mean(np.abs(model.predict(new, np.zeros((2000, 0)))[0] - truth(new))) < 0.15


def test_noise_outliers_and_copied_rows_give_few_breaks():
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, units = rng.normal(size=(300, 5)), np.repeat(np.arange(300), 3)
        y = x[:, 0] + rng.standard_t(2, 300)
        found += [
            isinstance(model.features.stages[-1], Breaks) for model in (fit(x, y), fit(x[units], y[units], units))
        ]
    assert sum(found) <= 2


@pytest.mark.parametrize("draw", [scenarios.steps, scenarios.kang_schafer])
def test_hard_confounders_leave_a_bias_under_one_standard_error(draw):
    fits = [cm.att("y ~ t | .", draw(np.random.default_rng(seed))) for seed in range(12)]
    assert abs(np.mean([(fit.params.iloc[0] - 1) / fit.bse.iloc[0] for fit in fits])) < 1


def test_breaks_ignore_the_outcomes_units():
    data = scenarios.steps(np.random.default_rng(0))
    other = data.assign(y=data.y / 1000 + 3)
    assert 1000 * cm.att("y ~ t | .", other).params.iloc[0] == pytest.approx(cm.att("y ~ t | .", data).params.iloc[0])
