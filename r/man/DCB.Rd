% Written by write_help.py from docs/methods/dcb.md.
\name{DCB}
\alias{DCB}
\encoding{UTF-8}
\title{Differentiated confounder balancing}
\description{
To reproduce comparisons with it. Its weights use the outcome, so it has no \verb{design}.
}
\usage{DCB(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{moments}}{2 adds squares. Default: 1.}
  \item{\verb{penalties}}{\verb{l0} to \verb{l4}. Default: (10, 10, 100, 1, 0.1).}
  \item{\verb{max_iter}}{Rounds of alternation. Default: 1,000.}
}
}
\section{Objective}{
With imbalance \verb{d} and residuals \verb{r}, it minimises \verb{l0 (b'd)^2 + l1 sum((1 + w) r^2) + l2 |w|^2 + l3 |b|^2 + l4 |b|_1}
over weights \verb{w} and coefficients \verb{b}.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms and numeric or binary outcomes. No sampling weights.
}
\section{Standard errors}{
The weights are held fixed. The penalties do not shrink with the sample, so bias remains and large samples can
under-cover.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
The authors' code takes gradient steps on raw data without an intercept. We standardise the covariates and the outcome,
so units do not matter, and minimise each block exactly.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Kuang et al. (2017).
}
