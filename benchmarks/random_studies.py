"""Studies whose confounding and outcome surfaces are drawn at random, so that no default can be tuned to them."""

from dataclasses import astuple, dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import expit, ndtr, softmax

import pycausalmargin as cm

POPULATION = 150_000
TIMES = np.linspace(0, 2, 41)  # follow-up ends at the last, and risks are compared half way
MARGINS = [lambda z: z, lambda z: 3.5 * ndtr(z) - 1.75, lambda z: np.exp(z / 2) - 1.1, lambda z: 2.0 * (z > 0.4) - 0.7]
SHAPES = [
    lambda a, b: a,
    lambda a, b: a**2,
    lambda a, b: np.abs(a - 0.3),
    lambda a, b: np.tanh(2 * a),
    lambda a, b: a > 0.5,
    lambda a, b: np.maximum(a, 0),
    lambda a, b: np.sin(1.5 * a),
    lambda a, b: a * b,
    lambda a, b: (a > 0) * b,
    lambda a, b: np.maximum(a + b, 0),
]


@dataclass(frozen=True)
class Cell:
    """One kind of study. With a "linear" ``surface``, the textbook methods' models are right too."""

    outcome: str
    treatment: str
    estimand: str
    sampling: str
    size: int
    effect: str
    surface: str = "curved"
    follow_up: str = ""

    def __str__(self):
        return ", ".join(str(part) for part in astuple(self) if part)

    @property
    def is_possible(self):
        if self.treatment == "dose":
            is_conditional_ratio_constant = self.effect == "constant" and self.follow_up != "crossing"
            if self.estimand != "ATE" or (self.outcome == "hazard" and not is_conditional_ratio_constant):
                return False
        return self.follow_up != "ties" or self.outcome == "risk"


class World:
    """The surfaces of one cell. They stay the same over its draws, so that a bias cannot average out."""

    def __init__(self, cell, rng):
        self.cell, self.p = cell, rng.integers(3, 6 if cell.size < 500 else 13)
        self.margins, self.correlation = rng.choice(4, self.p, p=[0.4, 0.15, 0.2, 0.25]), rng.uniform(0, 0.4)
        pilot = self._covariates(rng, 20_000)
        self.risk, self.other, self.modifier = (self._surface(rng, pilot) for _ in range(3))
        self.confounding, self.selection, self.signal = rng.uniform([0.5, 0.4, 0.5], [0.9, 0.9, 1.1])
        self.offset, self.n_clusters, self.stratum_effects = (
            rng.uniform(-1.2, 0),
            rng.integers(12, 60),
            rng.normal(size=8),
        )
        self.population_seed = rng.integers(2**31)

    def _covariates(self, rng, n):
        shared, own = rng.normal(size=(n, 1)), rng.normal(size=(n, self.p))
        z = np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own
        return np.column_stack([MARGINS[kind](column) for kind, column in zip(self.margins, z.T, strict=True)])

    def _surface(self, rng, pilot):
        n_terms, n_shapes = rng.integers(3, 7), 1 if self.cell.surface == "linear" else len(SHAPES)
        terms = [(rng.integers(n_shapes), *rng.choice(self.p, 2, replace=False), rng.normal()) for _ in range(n_terms)]
        raw = _sum_of_terms(terms, 0, 1, pilot)
        return partial(_sum_of_terms, terms, raw.mean(), raw.std())

    def _people(self, rng, n, n_clusters):
        """Covariates, sampling units, a treatment, and what the outcome depends on."""
        cell, x = self.cell, self._covariates(rng, n)
        data = pd.DataFrame(x).add_prefix("x").assign(risk=self.risk(x), other=self.other(x), w=1.0, hidden=0.0)
        data["modifier"] = 1 + (cell.effect == "varying") * (data.risk + self.modifier(x)).clip(-4, 4) / 2
        score = self.confounding * data.risk + np.sqrt(1 - self.confounding**2) * data.other
        score = self.selection * (score if cell.surface == "linear" else 3 * np.tanh(score / 3))
        if cell.sampling in ("clustered", "stratified"):
            sizes = rng.gamma(3, size=n_clusters)
            data["site"] = site = rng.choice(n_clusters, n, p=sizes / sizes.sum())
            data["hidden"] = 0.3 * rng.normal(size=n_clusters)[site]
            score += 0.4 * rng.normal(size=n_clusters)[site]
        if cell.sampling == "stratified":
            data["stratum"] = stratum = data.site % 8
            data["hidden"] += 0.3 * self.stratum_effects[stratum]
            data["w"] = 1.0 + stratum % 3
        if cell.sampling == "weighted":
            data["hidden"] = 0.6 * (rng.random(n) < 0.3)
        if cell.treatment == "dose":
            return data.assign(t=0.6 * score + rng.normal(size=n))
        slopes = [0, 1] if cell.treatment == "two arms" else [0, 1, 0.5]
        chances = softmax(np.outer(slopes, score) + np.sign(slopes)[:, None] * self.offset * (len(slopes) == 2), axis=0)
        return data.assign(t=(rng.random(n) > chances.cumsum(axis=0)[:-1]).sum(axis=0))

    def _predictor(self, data, t):
        return (self.signal * data.risk + data.hidden + 0.4 * t * data.modifier).to_numpy()

    def _mean(self, data, t):
        predictor = self._predictor(data, t)
        if self.cell.outcome in ("numeric", "missing"):
            return predictor
        if self.cell.outcome in ("skewed", "count"):
            return np.exp(1.5 * np.tanh(predictor / 3))
        return expit(predictor - (1 if self.cell.outcome == "binary" else 4.5))

    def _rates(self, data, t):
        """The Weibull rate and shape of the event, and the constant rates of a competing one and of censoring."""
        cell, predictor, other = self.cell, self._predictor(data, t), data.other.clip(-3, 3).to_numpy()
        shape = np.exp((cell.follow_up == "crossing") * (0.5 * np.clip(t, -1, 1) - 0.2 + 0.15 * other))
        if cell.treatment == "dose" and cell.outcome == "hazard":  # a conditional ratio is conditional on all causes
            predictor = predictor - data.hidden.to_numpy()
        competing = (cell.follow_up == "competing") * 0.3 * np.exp(0.4 * other + 0.3 * predictor)
        leaving = 0.3 * np.exp((cell.follow_up == "drop-out") * (0.6 * data.risk.clip(-3, 3) * (0.3 + 0.7 * (t > 0))))
        return 0.5 * np.exp(predictor), shape, competing, np.asarray(leaving)

    def _observed(self, rng, n, n_clusters):
        """Add the outcome, and leave out those who are not sampled or who do not live to enter."""
        cell, data = self.cell, self._people(rng, n, n_clusters)
        if not cell.follow_up:
            mean = self._mean(data, data.t)
            noisy = {"numeric": mean + rng.normal(size=n), "skewed": mean * rng.lognormal(-0.32, 0.8, n)}
            noisy["missing"] = noisy["numeric"]
            if cell.outcome == "count":
                data["years"] = rng.uniform(0.3, 2, n)
                noisy["count"] = rng.poisson(mean * data.years)
            data["y"] = noisy.get(cell.outcome, (rng.random(n) < mean) * 1)
            is_case = data.y > (1 if cell.outcome in noisy else 0)
        else:
            rate, shape, competing, leaving = self._rates(data, data.t.to_numpy())
            data["entry"] = (cell.follow_up == "entry") * rng.uniform(-0.5, 0.8, n).clip(0)
            draws = rng.exponential(size=(3, n))
            ends = np.array(
                [(draws[0] / rate) ** (1 / shape), draws[1] / (competing + 1e-12), data.entry + draws[2] / leaving]
            )
            ends[2] = np.minimum(ends[2], TIMES[-1])
            ends = np.ceil(4 * ends) / 4 if cell.follow_up == "ties" else ends
            data = data.assign(time=ends.min(axis=0), status=(ends.argmin(axis=0) + 1) % 3)
            data = data[data.time > data.entry]
            is_case = data.status == 1
        if cell.sampling == "weighted":
            data = data.assign(w=np.where(is_case, 1.0, 2.0) * np.where(data.hidden > 0, 1, 1.5))
            data = data[rng.random(len(data)) < 1 / data.w]
        return data

    def _population(self):
        return self._observed(np.random.default_rng(self.population_seed), POPULATION, POPULATION // 5)

    @cached_property
    def population_truth(self):
        return self._truth(self._population(), 1)

    def population_survival(self, arm):
        """The target population's survival at `TIMES` if everyone were in that arm."""
        data = self._population()
        data = data[self._in_target(data)]
        return 1 - self._curves(data, arm, (data.w / data.w.sum()).to_numpy())[0]

    def draw(self, rng):
        """A call that takes a method, and a function of its fit that gives the true effect of the first contrast."""
        cell = self.cell
        n_clusters = 32 if cell.sampling == "stratified" else min(self.n_clusters, cell.size // 8)
        data = self._observed(rng, 3 * cell.size, n_clusters).head(cell.size)
        options = {
            "weighted": {"sampling_weights": "w"},
            "clustered": {"cluster": "site"},
            "stratified": {"sampling_weights": "w", "cluster": "site", "survey_strata": "stratum"},
        }.get(cell.sampling, {})
        options |= {"exposure": "years", "measure": "rate_difference"} if cell.outcome == "count" else {}
        if cell.outcome == "missing":
            is_seen = rng.random(len(data)) < expit(1.5 + 0.5 * data.x0 - 0.5 * (data.t == 1))
            data, options = data.assign(y=data.y.where(is_seen)), options | {"missing": "weight"}
        options |= {"cause": 1} if cell.follow_up == "competing" else {}
        options |= {"measure": cell.outcome, "time": TIMES[20]} if cell.outcome in ("risk", "rmst") else {}
        options |= {"treated": 1, "reference": 0} if cell.treatment == "many arms" else {}
        verb = cm.dose_response if cell.treatment == "dose" else getattr(cm, cell.estimand.lower())
        outcome = "Surv(entry, time, status)" if cell.follow_up else "y"
        treatment = "factor(t)" if cell.treatment == "many arms" else "t"
        formula = f"{outcome} ~ {treatment} | {' + '.join(data.filter(regex='^x'))}"

        def truth(fit):
            kept = fit.design[fit.design.comparisons[0]].kept
            in_target = self._in_target(data) > 0
            return self.population_truth if kept[in_target].all() else self._truth(data, kept)

        return partial(verb, formula, data, **options), truth

    def _in_target(self, data):
        return {"ATT": data.t == 1, "ATC": data.t == 0}.get(self.cell.estimand, data.t == data.t)

    def _truth(self, data, kept):
        """The effect among the rows kept, from their true means or curves."""
        cell, sizes = self.cell, [data.w[data.t == arm] @ (kept * (data.t == arm))[data.t == arm] for arm in (0, 1)]
        data = data[self._in_target(data) * kept > 0]
        shares = (data.w / data.w.sum()).to_numpy()
        if cell.treatment == "dose":
            if cell.outcome == "hazard":
                return 0.4
            doses = data.t.to_numpy()
            grid = np.linspace(doses.min(), doses.max(), 15)
            some = data.head(POPULATION // 8)
            curve = CubicSpline(grid, [self._figure(some, dose, (some.w / some.w.sum()).to_numpy()) for dose in grid])(
                doses
            )
            return np.polyfit(doses, curve, 1, w=np.sqrt(shares))[0]
        if cell.outcome != "hazard":
            return self._figure(data, 1, shares) - self._figure(data, 0, shares)
        hazards, at_risk = np.transpose([self._curves(data, arm, shares)[1:] for arm in (0, 1)], (1, 0, 2))
        at_risk *= np.array(sizes)[:, None] * ((TIMES[1:] + 0.475).clip(0, 1.3) if cell.follow_up == "entry" else 1)

        def score(b):
            return (at_risk.prod(axis=0) / (at_risk[0] + at_risk[1] * np.exp(b))) @ (
                hazards[1] - np.exp(b) * hazards[0]
            )

        return brentq(score, -3, 3)

    def _figure(self, data, t, shares):
        """The mean, risk or restricted mean if everyone had the treatment ``t``."""
        if not self.cell.follow_up:
            return shares @ self._mean(data, t)
        risk = self._curves(data, t, shares)[0][:21]
        lost = np.trapezoid(risk, TIMES[:21])
        return risk[-1] if self.cell.outcome == "risk" else lost if self.cell.follow_up == "competing" else -lost

    def _curves(self, data, t, shares):
        """The cumulative incidence at `TIMES`, and between them the marginal hazard and the share followed."""
        rate, shape, competing, leaving = self._rates(data, t)
        own, times = rate * TIMES[:, None] ** shape, TIMES[:, None]
        total = own + competing * times
        survival = np.exp(-total)
        rises = (-np.diff(survival, axis=0) * np.diff(own, axis=0) / np.diff(total, axis=0)) @ shares
        exposure, followed = ((s[1:] + s[:-1]) @ shares / 2 for s in (survival, survival * np.exp(-leaving * times)))
        return np.append(0, rises.cumsum()), rises / exposure, followed


def _sum_of_terms(terms, centre, scale, x):
    return (sum(size * SHAPES[shape](x[:, a], x[:, b]) for shape, a, b, size in terms) - centre) / scale
