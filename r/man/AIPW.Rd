% Written by write_help.py from docs/methods/aipw.md.
\name{AIPW}
\alias{AIPW}
\encoding{UTF-8}
\title{Augmented inverse probability weights}
\description{
When either a logistic model of the treatment or a linear model of the outcome is credible, or to use your own learners.
It is Yan et al.'s DR.
}
\usage{AIPW(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
Those of \verb{ipw}, and:

\describe{
  \item{\verb{learner}}{A scikit-learn estimator of the outcome, cross-fitted in each arm. Default: none.}
}
}
\section{Objective}{
Each arm's outcome model is averaged over the target, and the normalised weighted mean of its residuals is added. The
model is linear, logistic for a binary outcome, or Poisson for a rate. A survival outcome gets
the doubly robust curve, with proportional hazards for the event and for
censoring.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms.
}
\section{Standard errors}{
The stacked sandwich over both models. Cross-fitted parts are held fixed.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
The weights on the residuals are normalised in each arm. Survival models are fitted in each arm, so risks differ from
those of \verb{riskRegression::ate} with pooled Cox models: on the stored cases, their differences agree within a quarter of
a standard error.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Robins, Rotnitzky and Zhao (1994).
}
