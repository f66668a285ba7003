% Written by write_help.py from docs/methods/svm.md.
\name{SVM}
\alias{SVM}
\encoding{UTF-8}
\title{The machine's dual weights}
\description{
For the largest balanced subset, when an overlap population will do.
}
\usage{SVM(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{kernel}}{Or \verb{"rbf"}. Default: \verb{"linear"}.}
  \item{\verb{cost}}{Of imbalance against size, over nine costs from 0.001 to 10. Default: the elbow.}
}
}
\section{Objective}{
Weights are the hinge-loss machine's dual variables, normalised in each arm. They trade kernel imbalance against the
number of rows kept.

With sampling weights, the solver sees their expectation given the covariates, as for \verb{otci}.
The weights are then tilted so that the actual sampling weights give the covariate means that the solver reached.
}
\section{Estimands}{
ATO, for two arms: both arms are reweighted, so call \verb{ato}.
}
\section{Standard errors}{
As if the weights balanced the arms' means exactly.
}
\section{Size limits}{
The linear kernel takes time linear in the rows. With \verb{"rbf"} it is at least quadratic, and the limit is 20,000 distinct
rows.
}
\section{Differences from the paper and from R}{
Tarr and Imai scan 150 costs and estimate variances from nearest neighbours. Ratkovic's Bayesian machine for the ATT is
not offered; the margin has the same aim.

With unequal arms the linear machine's dual variables are often not unique. libsvm then returns a corner of the optimal
set; our interior-point solver returns a point in its middle, which has more even weights.
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Tarr and Imai, *Estimating average treatment effects with support vector machines*; Ratkovic (2014).
}
