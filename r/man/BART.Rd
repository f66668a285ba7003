% Written by write_help.py from docs/methods/bart.md.
\name{BART}
\alias{BART}
\encoding{UTF-8}
\title{Bayesian additive regression trees}
\description{
For a flexible outcome model without weights. It needs \verb{pip install ".[bart]"}, and has no \verb{design}.
}
\usage{BART(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{trees}}{In the sum. Default: 100.}
  \item{\verb{draws}}{Kept from one chain. Default: 500.}
  \item{\verb{burn_in}}{Discarded first. Default: 200.}
}
}
\section{Objective}{
stochtree fits one sum of trees to the outcome, given the arm, the covariates and the log odds of treatment. Binary
outcomes use a probit link.
}
\section{Estimands}{
ATT, ATC and ATE, for two arms and numeric or binary outcomes. No sampling weights.
}
\section{Standard errors}{
The posterior SD, conditional on the covariates. Clusters need the bootstrap.
}
\section{Size limits}{
100,000 rows.
}
\section{Differences from the paper and from R}{
The propensity score is added as a covariate.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Chipman, George and McCulloch (2010).
}
