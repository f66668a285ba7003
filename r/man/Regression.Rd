% Written by write_help.py from docs/methods/regression.md.
\name{Regression}
\alias{Regression}
\encoding{UTF-8}
\title{An outcome model alone}
\description{
As the conventional covariate-adjusted model, Ghosh's "Standard" analysis. It extrapolates where the arms do not
overlap.
}
\usage{Regression(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{interactions}}{Fit each arm separately. Not used for hazard ratios or doses. Default: \verb{FALSE}.}
}
}
\section{Objective}{
One linear, logistic or Cox model holds the treatment and the covariates. Predictions are averaged over the target
population.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms; doses. With one common effect, a linear model gives the same number for all
three. Hazard ratios are conditional.
}
\section{Standard errors}{
The sandwich, or for an unweighted Cox model the inverse information. \verb{cov_type="model"} gives \verb{lm}'s.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
A binary outcome gives marginal risks, so its odds ratio is not the logistic coefficient.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Ghosh, *Relaxed covariate overlap and margin-based causal effect estimation*.
}
