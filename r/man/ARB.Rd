% Written by write_help.py from docs/methods/arb.md.
\name{ARB}
\alias{ARB}
\encoding{UTF-8}
\title{Approximate residual balancing}
\description{
For a sparse linear outcome with many covariates.
}
\usage{ARB(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{zeta}}{The weight of the imbalance. Default: 0.5.}
}
}
\section{Objective}{
Weights minimise \verb{(1 - zeta) |w|^2 + zeta max|imbalance|^2}, each capped at \verb{n^(-2/3)}. They are applied to the
residuals of an elastic net (mixing 0.9, ten folds, one-standard-error rule).
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms and numeric or binary outcomes. No sampling weights.
}
\section{Standard errors}{
From the weighted residuals, conditional on the covariates.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
As in the authors' balanceHD, two-valued columns are not rescaled, so their coding matters. The elastic net is
scikit-learn's, not glmnet's.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Athey, Imbens and Wager (2018).
}
