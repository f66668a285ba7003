% Written by write_help.py from docs/methods/cbps.md.
\name{CBPS}
\alias{CBPS}
\encoding{UTF-8}
\title{The covariate balancing propensity score}
\description{
For a logistic score whose weights balance means exactly.
}
\usage{CBPS(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{over}}{Add the likelihood equations, by two-step GMM. Default: \verb{FALSE}.}
}
}
\section{Objective}{
The score solves the balance equations. For the ATT and ATC this is entropy balancing.
}
\section{Estimands}{
ATT, ATC and ATE, for two arms.
}
\section{Standard errors}{
The stacked sandwich, which allows for fitting the weights.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
The default is just-identified, as in WeightIt; the CBPS package over-identifies. For the ATT and ATC there are no
\verb{scores}.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Imai and Ratkovic (2014).
}
