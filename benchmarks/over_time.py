"""Treatments over time: coverage, bias with one model wrong, and speed against R.

python benchmarks/over_time.py [models] [strategies] [robust] [scaling] [peers] [--reps 400] [--people 2000]

`peers` needs R with survival and lmtp. Times are CPU seconds.
"""

import tracemalloc
from functools import cache, partial
from itertools import product

import numpy as np
import over_time_studies as studies
from harness import arguments, cpu_seconds, r_output, replicate, show
from sklearn.dummy import DummyRegressor

import pycausalmargin as cm

CELLS = list(product((True, False), (3, 12)))
NOISE = [f"z{at}" for at in range(7)]
R_MODEL = """
    seen <- function(formula) with(glm(formula, binomial, d), ifelse(y == 1, fitted.values, 1 - fitted.values))
    d$before <- ifelse(d$start == 0, 0, c(0, d$a[-nrow(d)]))
    ratio <- seen(a ~ I(start == 0) + before + v) / seen(a ~ I(start == 0) + before + v + x + l) *
      seen(lost ~ a + v) / seen(lost ~ a + v + x + l)
    d$w <- ave(ratio, d$id, FUN = cumprod)
    fit <- coxph(Surv(start, stop, event) ~ a + v, d[d$lost == 0, ], weights = w, cluster = id, robust = TRUE)
    value <- coef(fit)[1]"""
R_STRATEGIES = """
    varying <- lapply(0:2, function(t) paste0(c("l", paste0("z", 0:6)), "_", t))
    under <- function(shift) lmtp_sdr(d, paste0("a_", 0:2), "y_2", c("v", "x"), varying, paste0("stays_", 0:2),
      shift = shift, mtp = FALSE, outcome_type = "continuous", folds = 5)$estimate@x
    value <- under(static_binary_on) - under(static_binary_off)"""


def fitted(data, events, marker="l"):
    return cm.over_time(data=data, **studies.arguments(events=events, marker=marker))


def label(events, n_periods):
    return {"outcome": "event" if events else "final", "periods": n_periods}


def judged(draws, truth):
    estimates, errors, low, high = draws.T
    covered, spread = np.mean((low <= truth) & (truth <= high)), estimates.std(ddof=1)
    return {
        "draws": len(draws),
        "truth": f"{truth:.3f}",
        "bias (MC error)": f"{estimates.mean() - truth:.4f} ({spread / len(draws) ** 0.5:.4f})",
        "SD": f"{spread:.4f}",
        "mean SE": f"{errors.mean():.4f}",
        "coverage (MC error)": f"{covered:.3f} ({(covered * (1 - covered) / len(draws)) ** 0.5:.3f})",
    }


def figures(fit):
    return np.column_stack([fit.params, fit.bse, fit.conf_int()])


def one_model(people, events, n_periods, rng):
    return figures(fitted(studies.cohort(people, n_periods, rng, events=events), events))[0 if events else 1]


def models(options):
    for events, n_periods in CELLS:
        draws = replicate(partial(one_model, options.people, events, n_periods), options.reps)
        yield label(events, n_periods) | judged(
            draws, studies.LOG_HAZARD_RATIO if events else studies.EFFECT_OF_A_PERIOD
        )


@cache
def true_effects(events, n_periods):
    """That of "always" is exact, and that of the rule is simulated."""
    risks = [1 - np.exp(-0.4 * np.exp(studies.LOG_HAZARD_RATIO * a + np.array([0, 0.3]))).mean() for a in (0, 1)]
    always = risks[1] - risks[0] if events else n_periods * studies.EFFECT_OF_A_PERIOD
    return always, studies.simulated_effect("once high", n_periods, events=events)


def one_comparison(people, events, n_periods, names, marker, adjust, rng):
    fit = fitted(studies.cohort(people, n_periods, rng, events=events), events, marker)
    chosen = {name: studies.STRATEGIES[name] for name in names}
    return figures(fit.strategies(chosen, time=n_periods if events else None, adjust=adjust))


def strategies(options):
    names = list(studies.STRATEGIES)
    for events, n_periods in CELLS:
        draws = replicate(
            partial(one_comparison, options.people, events, n_periods, names, "l", "flexible"), options.reps
        )
        for at, truth in enumerate(true_effects(events, n_periods)):
            yield label(events, n_periods) | {"against never": names[at + 1]} | judged(draws[:, at], truth)


def robust(options):
    """Wrong weights see the marker only through its square, and the wrong outcome model is a constant."""
    wrong = {
        "weights": ("I(l^2)", "flexible"),
        "outcome": ("l", DummyRegressor()),
        "both": ("I(l^2)", DummyRegressor()),
    }
    for (events, n_periods), (name, choice) in product(CELLS, wrong.items()):
        task = partial(one_comparison, options.people, events, n_periods, ["never", "always"], *choice)
        draws = replicate(task, options.reps // 10 if name == "both" else options.reps)
        yield label(events, n_periods) | {"wrong": name} | judged(draws[:, 0], true_effects(events, n_periods)[0])


def scaling(_):
    fitted(studies.cohort(500, 3, 0, events=True), True).strategies(time=3)
    for people, n_periods in ((5_000, 12), (20_000, 12), (80_000, 12), (5_000, 48)):
        data = studies.cohort(people, n_periods, 0, events=True)
        tracemalloc.start()
        model, fit = cpu_seconds(partial(fitted, data, True), 1)
        model_peak = tracemalloc.get_traced_memory()[1]
        compared, _ = cpu_seconds(partial(fit.strategies, time=n_periods), 1)
        peak, millions = tracemalloc.get_traced_memory()[1], len(data) / 1e6
        tracemalloc.stop()
        yield {
            "people": f"{people:,}",
            "periods": n_periods,
            "rows": f"{len(data):,}",
            "model, s": f"{model:.2f}",
            "bytes a row": f"{model_peak / 1e6 / millions:.0f}",
            "strategies, s": f"{compared:.1f}",
            "peak MB": f"{peak / 1e6:.0f}",
        }


def against_r(name, data, package, code, task):
    ours, estimate = cpu_seconds(task, 3)
    timed = f"""suppressMessages(library({package})); set.seed(1)
        used <- system.time(suppressWarnings({{ {code} }})); cat("\\n", used[1] + used[2], value)"""
    theirs, value = r_output(data, timed)
    times = {"R, s": f"{theirs:.1f}", "ours, s": f"{ours:.2f}", "times faster": f"{theirs / ours:.0f}"}
    return {"task": name, **times, "R's estimate": f"{value:.6f}", "ours": f"{estimate:.6f}"}


def peers(_):
    rows = studies.cohort(105_000, 12, 0, events=True)
    name = f"glm and coxph, {len(rows):,} person-periods"
    yield against_r(name, rows, "survival", R_MODEL, lambda: fitted(rows, True).params["a"])
    rows = studies.cohort(10_000, 3, 0, events=False, n_noise=len(NOISE)).assign(stays=lambda d: 1 - d.lost)
    wide = rows.pivot(index=["id", "v", "x"], columns="start", values=["a", "l", "stays", "y", *NOISE])
    wide.columns = [f"{column}_{period}" for column, period in wide.columns]
    wide = wide.reset_index().fillna({f"stays_{period}": 0 for period in range(3)})
    marker = " + ".join(["l", *NOISE])
    yield against_r(
        "lmtp_sdr, two strategies, 10,000 people", wide, "lmtp", R_STRATEGIES,
        lambda: fitted(rows, False, marker).strategies().params.iloc[0],
    )  # fmt: skip


if __name__ == "__main__":
    parts = {part.__name__: part for part in (models, strategies, robust, scaling, peers)}
    options = arguments(__doc__, parts, reps=400, people=2000)
    for name in options.parts:
        show(name, parts[name](options))
