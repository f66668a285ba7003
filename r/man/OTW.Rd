% Written by write_help.py from docs/methods/otw.md.
\name{OTW}
\alias{OTW}
\encoding{UTF-8}
\title{Sinkhorn transport weights}
\description{
To compare OTCI with the other transport method in use.
}
\usage{OTW(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{penalty}}{As a share of the mean cost between two target rows. Smaller values leave more bias, and larger ones fewer effective rows. \verb{"tune"} chooses by resampling. Default: 0.25.}
  \item{\verb{debias}}{\verb{FALSE} minimises the entropic cost itself. Default: \verb{TRUE}.}
}
}
\section{Objective}{
The weights minimise the Sinkhorn divergence to the target, with cost \verb{|x - z|^2 / 2} on standardised covariates.

With sampling weights, the solver sees their expectation given the covariates, as for \verb{otci}.
The weights are then tilted so that the actual sampling weights give the covariate means that the solver reached.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms.
}
\section{Standard errors}{
As if the weights balanced means exactly. With many covariates they do not, so check the balance or add \verb{adjust}.
}
\section{Size limits}{
Time and memory are quadratic. It takes 20,000 distinct rows a group.
}
\section{Differences from the paper and from R}{
causalOT tunes by default, over eight penalties and 100 resamples. \verb{"tune"} uses five penalties and 20 resamples of at
most 300 rows a group. Mean constraints are not offered.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Dunipace (2021); the R package causalOT.
}
