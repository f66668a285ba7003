% Written by write_help.py from docs/methods/ebal.md.
\name{Ebal}
\alias{Ebal}
\encoding{UTF-8}
\title{Entropy balancing}
\description{
For exact balance of means with even weights. It uses outliers freely if they help the means.
}
\usage{Ebal(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{moments}}{2 adds the square of each column with more than two values. Default: 1.}
}
}
\section{Objective}{
It minimises \verb{sum(w log w)} subject to each arm having the target's means. For a dose it keeps all means and sets each
covariance with the dose to zero.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms; doses.
}
\section{Standard errors}{
The stacked sandwich, which allows for fitting the weights.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
The numbers equal WeightIt's. Infeasible balance is an error that names the worst term.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Hainmueller (2012).
}
