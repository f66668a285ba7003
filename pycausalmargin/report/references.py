"""The works that the methods paragraph cites."""

import re

_WORKS = """
Athey S, Imbens GW, Wager S (2018). Approximate residual balancing: debiased inference of average treatment effects
in high dimensions. Journal of the Royal Statistical Society, Series B 80:597-623.

Barnard J, Rubin DB (1999). Small-sample degrees of freedom with multiple imputation. Biometrika 86:948-955.

Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression with multi-stage samples.
Survey Methodology 28:169-181.

Chipman HA, George EI, McCulloch RE (2010). BART: Bayesian additive regression trees. Annals of Applied Statistics
4:266-298.

Crump RK, Hotz VJ, Imbens GW, Mitnik OA (2009). Dealing with limited overlap in estimation of average treatment
effects. Biometrika 96:187-199.

Dunipace E (2021). Optimal transport weights for causal inference. arXiv:2109.01991.

Fine JP, Gray RJ (1999). A proportional hazards model for the subdistribution of a competing risk. Journal of the
American Statistical Association 94:496-509.

Ghosh D (2018). Relaxed covariate overlap and margin-based causal effect estimation. arXiv:1801.00816.

Hainmueller J (2012). Entropy balancing for causal effects: a multivariate reweighting method to produce balanced
samples in observational studies. Political Analysis 20:25-46.

Huling JD, Mak S (2024). Energy balancing of covariate distributions. Journal of Causal Inference 12:20220029.

Iacus SM, King G, Porro G (2012). Causal inference without balance checking: coarsened exact matching. Political
Analysis 20:1-24.

Imai K, Ratkovic M (2014). Covariate balancing propensity score. Journal of the Royal Statistical Society, Series B
76:243-263.

Korn EL, Graubard BI (1998). Confidence intervals for proportions with small expected number of positive counts
estimated from survey data. Survey Methodology 24:193-201.

Kuang K, Cui P, Li B, Jiang M, Yang S (2017). Estimating treatment effect in the wild via differentiated confounder
balancing. Proceedings of the 23rd ACM SIGKDD International Conference on Knowledge Discovery and Data Mining,
265-274.

Li F, Morgan KL, Zaslavsky AM (2018). Balancing covariates via propensity score weighting. Journal of the American
Statistical Association 113:390-400.

Nair VN (1984). Confidence bands for survival functions with censored data: a comparative study. Technometrics
26:265-275.

Ozenne BMH, Scheike TH, Staerk L, Gerds TA (2020). On the estimation of average treatment effects with
right-censored time to event outcome and competing risks. Biometrical Journal 62:751-763.

Ratkovic M (2014). Balancing within the margin: causal effect estimation with support vector machines. Technical
report, Department of Politics, Princeton University.

Robins JM, Rotnitzky A, Zhao LP (1994). Estimation of regression coefficients when some regressors are not always
observed. Journal of the American Statistical Association 89:846-866.

Rosenbaum PR (1989). Optimal matching for observational studies. Journal of the American Statistical Association
84:1024-1032.

Rosenbaum PR (1991). A characterization of optimal designs for observational studies. Journal of the Royal
Statistical Society, Series B 53:597-610.

Rosenbaum PR, Rubin DB (1983). The central role of the propensity score in observational studies for causal effects.
Biometrika 70:41-55.

Rosenbaum PR, Rubin DB (1984). Reducing bias in observational studies using subclassification on the propensity
score. Journal of the American Statistical Association 79:516-524.

Rosenbaum PR, Rubin DB (1985). Constructing a control group using multivariate matched sampling methods that
incorporate the propensity score. The American Statistician 39:33-38.

Rubin DB (1987). Multiple Imputation for Nonresponse in Surveys. New York: Wiley.

Shalit U, Johansson FD, Sontag D (2017). Estimating individual treatment effect: generalization bounds and
algorithms. International Conference on Machine Learning, 3076-3085.

Tarr A, Imai K (2021). Estimating average treatment effects with support vector machines. arXiv:2102.11926.

Traskin M, Small D (2011). Defining the study population for an observational study to ensure sufficient overlap: a
tree approach. Statistics in Biosciences 3:94-118.

VanderWeele TJ, Ding P (2017). Sensitivity analysis in observational research: introducing the E-value. Annals of
Internal Medicine 167:268-274.

Yan Y, Yang Z, Chen W, Cai R, Hao Z, Ng MK (2024). Exploiting geometry for treatment effect estimation via optimal
transport. Proceedings of the AAAI Conference on Artificial Intelligence 38:16290-16298.

Zhu Y, Coffman DL, Ghosh D (2015). A boosting algorithm for estimating generalized propensity scores with continuous
treatments. Journal of Causal Inference 3:25-40.

Zou GY, Donner A (2008). Construction of confidence limits about effect measures: a general approach. Statistics in
Medicine 27:1693-1702.
"""


class Bibliography:
    """Gives citations for a text, and remembers the works."""

    def __init__(self) -> None:
        self._works = [" ".join(work.split()) for work in _WORKS.split("\n\n")]
        self._cited: set[str] = set()

    def cite(self, source: str) -> str:
        """Cite as in " (Imai and Ratkovic 2014)", from a method's ``reference`` or a first author and a year.

        A source that is not among the works, such as that of a user's own method, is cited as it stands.
        """
        return source and f" ({'; '.join(map(self._short, source.split('; ')))})"

    def _short(self, source: str) -> str:
        for work in self._works:
            authors, year, title = re.split(r" \((\d{4})\)\. ", work, maxsplit=1)
            names, title = [name.split()[0] for name in authors.split(", ")], title.split(". ")[0]
            if re.match(rf"{names[0]}\b", source) and (year in source or title.casefold() in source.casefold()):
                self._cited.add(work)
                return f"{' and '.join(names) if len(names) < 3 else f'{names[0]} et al.'} {year}"
        return source

    @property
    def cited(self) -> list[str]:
        """The full references, by author."""
        return sorted(self._cited)
