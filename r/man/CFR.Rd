% Written by write_help.py from docs/methods/cfr.md.
\name{CFR}
\alias{CFR}
\encoding{UTF-8}
\title{Counterfactual regression}
\description{
To reproduce comparisons with it. It needs \verb{pip install ".[cfr]"}, and has no \verb{design}.
}
\usage{CFR(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{alpha}}{0 gives TARNet. Default: 0.1.}
  \item{\verb{ipm}}{Also \verb{"mmd"} and \verb{"linear"}. Default: \verb{"wasserstein"}.}
  \item{\verb{width}}{Of the representation; the heads have half. Default: 200.}
  \item{\verb{steps}}{The most Adam steps. Default: 3,000.}
}
}
\section{Objective}{
A network with one head for each arm minimises prediction error plus \verb{alpha} times the distance between the arms'
representations.
}
\section{Estimands}{
ATT, ATC and ATE, for two arms and numeric or binary outcomes. No sampling weights.
}
\section{Standard errors}{
None of its own. \verb{cov_type="bootstrap"} retrains it for each resample.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
Batches hold 50 rows of each arm in place of loss weights, and training stops early on 30\% held-out rows.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Shalit, Johansson and Sontag (2017).
}
