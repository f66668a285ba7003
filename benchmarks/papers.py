"""Regenerate the papers' tables and figures with default settings.

    python benchmarks/papers.py [toy] [simulations] [real] [figures] [registry] [--reps 10] [--twins Twin_data.csv.gz]

Figures go to docs/figures. Without --twins, that column is left out.
"""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scenarios
from harness import arguments, replicate, show
from scipy.special import expit

import pycausalmargin as cm

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
EXPERIMENT = 1794.34
METHODS = {
    "IPW": {"method": "ipw"}, "DR": {"method": "aipw"}, "CBPS": {"method": "cbps"}, "ARB": {"method": "arb"},
    "Ebal(1)": {"method": "ebal"}, "Ebal(2)": {"method": "ebal", "moments": 2},
    "DCB(X)": {"method": "dcb"}, "DCB(A)": {"method": "dcb", "moments": 2},
    "BART": {"method": "bart"}, "CFR": {"method": "cfr"}, "OTW": {"method": "otw"}, "Energy": {"method": "energy"},
    "Boosted": {"method": "gbm"}, "Full matching": {"method": "full"}, "Margin": {"method": "margin"},
    "Regression": {"method": "regression"}, "OTCI, weights only": {"calibrate": False, "adjust": "none"},
    "OTCI, default": {},
}  # fmt: skip


def estimates(data, formula="y ~ t | ."):
    found = []
    for options in METHODS.values():
        try:
            found.append(cm.att(formula, data, **options).params.iloc[0])
        except cm.CausalMarginError:
            found.append(np.nan)
    return np.array(found)


def cells(errors):
    """The mean absolute error, its Monte Carlo error, and the count of fits if some were refused."""
    for column in np.abs(errors).T:
        done = column[~np.isnan(column)]
        count = f", {len(done)} fits" if len(done) < len(column) else ""
        yield (
            f"{done.mean():.3f} ({done.std(ddof=1) / np.sqrt(len(done)):.3f}{count})".replace("0.", ".")
            if len(done) > 1
            else "refused"
        )


def toy_data(rng):
    """The paper does not say how its 20 outliers are drawn. Here they are uniform on a box around both clouds."""
    spread = np.sqrt([0.8, 0.4])
    controls = np.vstack([rng.normal([1.5, 0], spread, (500, 2)), rng.uniform([-4, -3], [4, 3], (20, 2))])
    return scenarios.yan_outcome(rng, rng.normal(0, spread, (500, 2)), controls, np.array([8, 1.5]), np.array([1.5, 2]))


def toy_row(options, rng):
    fit = cm.att("y ~ t | .", toy_data(rng), adjust="none", **options)
    return *np.histogram(fit.weights[-20:] / 520, [0, 1e-4, 1e-3, 1e-2, 1])[0][::-1], abs(fit.params.iloc[0] - 1)


def toy(given):
    variants = {name: METHODS[name] for name in ("Ebal(1)", "Ebal(2)")} | {
        "Inter": {"calibrate": False, "alpha": 1},
        "Intra": {"calibrate": False, "alpha": 0},
        "Both": {"calibrate": False},
        "Calibrated": {},
    }
    for name, options in variants.items():
        found = replicate(partial(toy_row, options), 2 * given.reps)
        bands = dict(
            zip(("over .01", ".001 to .01", ".0001 to .001", "under .0001"), found.mean(axis=0).round(1), strict=False)
        )
        yield {"Method": name, **bands, "Error": next(cells(found[:, -1:]))}


def simulations(given):
    settings = {f"Gaussian {mean}": partial(scenarios.gaussian, mean=mean) for mean in (0.6, 0.8, 1.0, 1.2)}
    settings |= {f"Mixture {share}": partial(scenarios.mixture, share=share) for share in (0.4, 0.3, 0.2, 0.1)}
    columns = {
        name: list(cells(replicate(lambda rng, draw=draw: estimates(draw(rng)) - 1, given.reps)))
        for name, draw in settings.items()
    }
    return pd.DataFrame(columns, pd.Index(METHODS, name="Method")).reset_index().to_dict("records")


def twins_errors(path, rng):
    """The paper's coefficients would treat everyone on the raw columns, so they act on standardised ones."""
    raw = pd.read_csv(path, header=None, skiprows=1).to_numpy(float)
    x, deaths = raw[:, :30], raw[:, 30:] < 9999
    t = rng.binomial(
        1, expit((x - x.mean(axis=0)) / x.std(axis=0) @ rng.uniform(-0.1, 1, 30) + rng.normal(0, np.sqrt(0.1)))
    )
    truth = deaths[t == 1, 1].mean() - deaths[t == 1, 0].mean()
    return estimates(scenarios.frame(x, t, deaths[np.arange(len(t)), t] * 1)) - truth


def real(given):
    columns = {
        "LaLonde": [
            f"{error:,.0f}" for error in np.abs(estimates(cm.datasets.load("nsw_cps"), "re78 ~ treat | .") - EXPERIMENT)
        ]
    }
    if given.twins:
        columns["Twins"] = list(cells(replicate(partial(twins_errors, given.twins), given.reps)))
    return pd.DataFrame(columns, pd.Index(METHODS, name="Method")).reset_index().to_dict("records")


def figures(_):
    figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
    jobs, rng = cm.datasets.load("nsw_cps"), np.random.default_rng(0)
    paths = {"alpha": np.linspace(0, 1, 11), "gamma": np.geomspace(1e-5, 1, 11)}
    for ax, (name, values) in zip(axes[0], paths.items(), strict=True):
        fits = [cm.att("re78 ~ treat | .", jobs, **{name: value}) for value in values]
        papers = [
            cm.att("re78 ~ treat | .", jobs, **METHODS["OTCI, weights only"], **{name: value}) for value in values
        ]
        ax.plot(values, [abs(fit.params.iloc[0] - EXPERIMENT) for fit in papers], "o-", label="The paper's weights")
        ax.plot(values, [abs(fit.params.iloc[0] - EXPERIMENT) for fit in fits], "s-", label="Default")
        ax.set(
            xlabel=name,
            ylabel="Error on LaLonde ($)",
            xscale="log" if name == "gamma" else "linear",
            title="Yan, Figure 3",
        )
        ax.legend(frameon=False)
    arm = np.repeat([0, 1], 100)
    clouds = scenarios.frame(rng.normal(size=(200, 2)) + arm[:, None], arm, 0)
    cm.design("t ~ x1 + x2", clouds, "ATE", "margin").plot("overlap", axes[1, 0], covariates=["x1", "x2"]).set_title(
        "Ghosh, Figure 1", pad=34
    )
    plan = cm.design(
        f"I(arm == 'combined') ~ {COVARIATES}",
        cm.datasets.simulate_registry(),
        "ATE",
        "unadjusted",
        overlap=PAPERS_RULE,
    )
    plan.plot("margin_size", axes[1, 1], n_boot=50).set_title("Ghosh, Figure 3 (simulated registry)", pad=34)
    figure.savefig(FIGURES / "papers.png", dpi=90)
    yield {"Written": "docs/figures/papers.png", "Rows in the paper's margin": plan.kept.sum()}


COVARIATES = "age + stage + race + registry"
PAPERS_RULE = cm.Margin(kernel="rbf", loss="hinge", rule="support", pairs="union")


def registry(_):
    data, formula = cm.datasets.simulate_registry(), f"Surv(months, death) ~ arm | {COVARIATES}"
    fits = {
        "Paper's rule": cm.ate(formula, data, "margin", overlap=PAPERS_RULE, hazard="within_sets"),
        "Default": cm.ate(formula, data, "margin"),
    }

    def cell(fit, name):
        ratio, (low, high) = np.exp(fit.params[name]), np.exp(fit.conf_int().loc[name])
        return f"{ratio:.2f} ({low:.2f}, {high:.2f}), n = {fit.design[name].kept.sum():,}"

    for name in fits["Default"].design:
        pair = name.split(" vs ")
        standard = cm.ate(formula, data[data.arm.isin(pair)], "regression")
        truth = np.divide(*(data.attrs["hazard_ratios"][arm] for arm in pair))
        yield {
            "Comparison": name,
            "Truth": f"{truth:.2f}",
            "Standard": cell(standard, name),
            **{key: cell(fit, name) for key, fit in fits.items()},
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (toy, simulations, real, figures, registry)}
    given = arguments(__doc__, parts, reps=10, twins="")
    for part in given.parts:
        show(part, parts[part](given))
