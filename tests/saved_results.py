"""Results of every kind, and all that they show."""

import numpy as np
import pandas as pd

import pycausalmargin as cm


def _data(n=120):
    rng = np.random.default_rng(3)
    x = rng.normal(size=n)
    t = (rng.random(n) < 1 / (1 + np.exp(-x))).astype(int)
    status = rng.choice(3, n, p=[0.25, 0.5, 0.25])
    columns = {"x": x, "g": rng.choice(["a", "b", "c"], n), "t": t, "y": 5 + x + t + rng.normal(size=n)}
    columns |= {"time": rng.exponential(np.exp(-0.3 * x)), "status": status, "died": np.minimum(status, 1)}
    columns |= {"dose": x + rng.normal(size=n), "site": np.arange(n) % 16, "w": rng.uniform(1, 2, n)}
    columns |= {"falls": rng.poisson(2, n), "rare": (np.arange(n) % 20 == 0) * 1, "sex": np.arange(n) // 3 % 2}
    data = pd.DataFrame(columns)
    return data.assign(gappy=data.y.mask(data.index % 9 == 0))


DATA = _data()
IMPUTED = [DATA, DATA.assign(x=DATA.x.round(1))]
MEASURE_CASES = {
    "Continuous": ("y", {}),
    "Binary": ("rare", {}),
    "Count": ("falls", {"exposure": "w"}),
    "TimeToEvent": ("Surv(time, died)", {}),
}
_HALVES = [DATA.assign(start=0.0, time=DATA.time / 2, died=0), DATA.assign(start=DATA.time / 2)]
SPLIT = pd.concat(_HALVES).rename_axis("person").reset_index()
SURVIVAL, COMPETING = "Surv(time, died) ~ t | x + g", "Surv(time, status) ~ t | x + g"
CASES = {
    "competing": lambda: cm.att(COMPETING, DATA, cause=1),
    "margin": lambda: cm.ate(SURVIVAL, DATA, "margin"),
    "within_sets": lambda: cm.att(SURVIVAL, DATA, "full", hazard="within_sets", strata="sex"),
    "subdistribution": lambda: cm.ate(COMPETING, DATA, "ipw", cause=1, hazard="subdistribution", sampling_weights="w"),
    "cox": lambda: cm.ate(COMPETING, DATA, "regression", cause=1, ties="breslow"),
    "cox_risk": lambda: cm.ate(COMPETING, DATA, "regression", cause=2, measure="risk", time=0.5),
    "bootstrap": lambda: cm.att(SURVIVAL, DATA, "ipw", cov_type="bootstrap", n_boot=10),
    "survey": lambda: cm.ato("y ~ t | x", DATA, sampling_weights="w", cluster="site", survey_strata="sex", trim=0.9),
    "scores": lambda: cm.ate("y ~ t | x + g", DATA, "aipw", cluster="site"),
    "missing": lambda: cm.ate("gappy ~ t | ns(x, 2)", DATA, "ipw", missing="weight"),
    "indicator": lambda: cm.ate("falls ~ t | gappy + g", DATA, "ipw", missing="indicator", overlap="tree"),
    "people": lambda: cm.ate("Surv(start, time, died) ~ t | x", SPLIT, "ipw", id="person", censoring="~ w"),
    "rate": lambda: cm.ate("falls ~ t | x + offset(log(w))", DATA, "ipw"),
    "pairs": lambda: cm.ate("gappy ~ g | x", DATA, "full", caliper=0.1),
    "reused_controls": lambda: cm.att("y ~ t | x", DATA, "nearest", replace=True, ratio=2),
    "dose": lambda: cm.dose_response("y ~ bs(dose, degree=1, df=3) | x", DATA, "ipw", adjust="flexible"),
    "dose_hazard": lambda: cm.dose_response("Surv(time, died) ~ poly(dose, 2) | x", DATA, trees=20),
    "subgroups": lambda: cm.att("y ~ t | x", IMPUTED, "ebal", by="sex", cluster="site"),
    "pooled": lambda: cm.att(SURVIVAL, IMPUTED, "ipw"),
    "pooled_design": lambda: cm.design("t ~ x", IMPUTED, method="ipw", labels={"x": "Age"}),
    "design": lambda: cm.design("t ~ x + g", DATA, "ATE", "margin"),
}
_TABLES = (
    "tidy", "glance", "cov_params", "balance", "table_one", "means", "survival", "risks", "logrank", "curve",
    "proportional_hazards", "rules", "one_arm_regions", "pairwise",
)  # fmt: skip


def shown(result):
    """The summary and every table, or the words with which it is refused."""
    found = {"summary": repr(result)}
    calls = {name: getattr(result, name) for name in _TABLES if hasattr(result, name)}
    if isinstance(result, cm.Fit):
        calls["sensitivity"] = lambda: repr(result.sensitivity())
        calls["effect_by"] = lambda: result.effect_by("x").tidy()
        calls["plan"] = lambda: pd.DataFrame(result.design.transport_plan().toarray())
        calls["rows"] = lambda: result.added_columns(result.design.comparisons[0], all_rows=True)[1]
    for name, call in calls.items():
        try:
            found[name] = call()
        except cm.CausalMarginError as error:
            found[name] = str(error)
    for name, member in getattr(result, "members", {}).items():
        found |= {f"{name}: {key}": value for key, value in shown(member).items()}
    return found
