% Written by write_help.py from docs/methods/energy.md.
\name{Energy}
\alias{Energy}
\encoding{UTF-8}
\title{Energy balancing}
\description{
To balance whole distributions with nothing to tune.
}
\usage{Energy(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{improved}}{For the ATE, add the distances between arms. Default: \verb{TRUE}.}
  \item{\verb{tol}}{About the error allowed in weights with mean one. Default: 0.001.}
}
}
\section{Objective}{
The weights minimise the energy distance from each arm to the target, on standardised covariates.

With sampling weights, the solver sees their expectation given the covariates, as for \verb{otci}.
The weights are then tilted so that the actual sampling weights give the covariate means that the solver reached.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms.
}
\section{Standard errors}{
As if the weights balanced means exactly, which they nearly do.
}
\section{Size limits}{
Time is quadratic and memory linear. It takes 50,000 distinct rows.
}
\section{Differences from the paper and from R}{
WeightIt adds a small ridge and a floor on the weights, and holds them fixed in its errors. We add neither.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Huling and Mak, *Energy balancing of covariate distributions*.
}
