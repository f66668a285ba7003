% Written by write_help.py from docs/methods/gbm.md.
\name{GBM}
\alias{GBM}
\encoding{UTF-8}
\title{Boosted propensity weights}
\description{
The default for a dose, where the outcome model is also adjusted by default. For arms it is a weights-only estimator.
}
\usage{GBM(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{correlation}}{Or \verb{"spearman"}. Default: \verb{"pearson"}.}
  \item{\verb{density}}{Or \verb{"kernel"}. Default: \verb{"normal"}.}
  \item{\verb{trim}}{A quantile at which to cap the weights. Default: none.}
  \item{\verb{depth}}{Of each tree. Default: 3.}
  \item{\verb{learning_rate}}{The shrinkage. Default: 0.1.}
  \item{\verb{max_trees}}{The end of the search. Default: 2,000.}
  \item{\verb{trees}}{A fixed count in place of the search. Default: none.}
}
}
\section{Objective}{
Trees predict the treatment. A dose's weight is its marginal density over the density of its residual. The number of
trees minimises the average absolute weighted correlation with the covariates, or for arms the average absolute
standardised difference. The search starts with 60 trees and doubles while the best count is in its last quarter.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms; doses.
}
\section{Standard errors}{
The weights are held fixed, which is conservative for arms. Corrected estimates allow for the outcome model.
}
\section{Size limits}{
None beyond the general ones.
}
\section{Differences from the paper and from R}{
The source averages correlations over weighted resamples; we weight them directly, which is deterministic. It uses far
more trees at a far smaller learning rate. WeightIt's numerator is a mixture density; ours is the paper's normal one.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Zhu, Coffman and Ghosh (2015).
}
