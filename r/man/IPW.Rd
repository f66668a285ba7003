% Written by write_help.py from docs/methods/ipw.md.
\name{IPW}
\alias{IPW}
\encoding{UTF-8}
\title{Inverse probability weights}
\description{
When a logistic model of the treatment is credible, or as the familiar baseline. It is the default for \verb{ato}.
}
\usage{IPW(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{scores}}{A column with the propensity score of the treated arm. Default: none.}
  \item{\verb{classifier}}{A scikit-learn classifier, cross-fitted. It gets shuffled rows of a data frame with the covariates by name, in their own units. Default: none.}
  \item{\verb{folds}}{For cross-fitting. Default: 5.}
}
}
\section{Objective}{
Each row's weight is the target's tilting function over its propensity score for the arm received, from an unpenalised
logistic or multinomial model. A dose uses a linear normal model with stabilised weights.
}
\section{Estimands}{
ATT, ATC, ATE and ATO, for two or more arms; doses.
}
\section{Standard errors}{
The stacked sandwich, which allows for fitting the weights. With \verb{scores} or \verb{classifier} the weights are held fixed.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
Estimates and errors equal WeightIt's, except for a Cox model's error.
Separation inside the target population is an error that names the terms. A dose's variances are maximum-likelihood
ones.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Rosenbaum and Rubin (1983).
}
