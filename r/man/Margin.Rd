% Written by write_help.py from docs/methods/margin.md.
\name{Margin}
\alias{Margin}
\encoding{UTF-8}
\title{Selection, then matching or boosting}
\description{
When part of the sample has no counterpart in the other arm and an effect for the rest is enough. It keeps the rows
whose treatment a support vector machine cannot predict, then runs \verb{full}, or \verb{gbm} for a dose. The
margin does not guarantee balance or overlap, so read the warnings.
}
\usage{Margin(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
Options given to the call go to the second step. These go in \verb{overlap=Margin(...)}, which also works with any other method.

\describe{
  \item{\verb{kernel}}{\verb{"rbf"} has gamma equal to one over the number of terms; with the squared hinge it uses 300 landmarks. Default: \verb{"linear"}.}
  \item{\verb{loss}}{Or \verb{"hinge"}. Default: \verb{"squared_hinge"}.}
  \item{\verb{rule}}{\verb{"support"} keeps the support vectors. \verb{"fitted"} keeps the central fitted doses. Default: \verb{"band"}.}
  \item{\verb{cost}}{The weight of the loss. Default: 1.}
  \item{\verb{epsilon}}{Half the tube's width, in SDs of the dose. Default: 0.1.}
  \item{\verb{central}}{The share that \verb{"fitted"} keeps. Default: 0.9.}
  \item{\verb{pairs}}{\verb{"union"} is the paper's meta-margin of many arms. Default: \verb{"own"}.}
  \item{\verb{one_arm}}{\verb{"keep"} leaves regions with one arm in the band. Other rules and the union always keep them. Default: \verb{"drop"}.}
}
}
\section{Objective}{
The machine minimises \verb{|w|^2 / 2 + cost * sum(loss)} on standardised covariates, with a free intercept. The default
keeps the band \verb{|f| < 1}. For a dose it is a regression, and the rows outside its tube are kept. Arms whose convex hulls
do not meet are refused, and so is a dose with a hard tube.

A straight band can run through patients whom nobody treats, such as Rotterdam's node-negative ones. So a level or tail
of one covariate that an arm lacks, by more than a chance of 1 in 10,000, is left out of the fit and of the band. A
warning names it if it would have been 2\% of the band. For the ATT and ATC only the other arm's rows are left out.

Matching on a score balances the covariates only on average. So the matched weights are then tilted, without the outcome,
as in the last step of \verb{otci}'s calibration. The sets stay as they are, and so does each arm's
weight in every \verb{exact} stratum, but rows of one arm in a set no longer weigh the same. \verb{calibrate=FALSE} keeps the
weights of the sets. A hazard ratio within sets and Rosenbaum's bounds use the sets alone.
}
\section{Estimands}{
ATT, ATC and ATE, and doses. The ATE is that of the margin. For the ATT all treated rows stay, and controls are dropped
only beyond both the band and the lowest treated score; the ATC mirrors this. Many arms are compared in pairs. The
default hazard ratio is marginal, from doubly robust curves. The paper's ratio
within matched sets is printed beneath it, and \verb{hazard="within_sets"} makes that the result.
}
\section{Standard errors}{
Those of the second step, conditional on the margin. The estimate is corrected by an outcome model,
since no selection rule removes nonlinear confounding.
}
\section{Size limits}{
The hinge loss takes 20,000 rows. The default has no limit of its own.
}
\section{Differences from the paper and from R}{
\itemize{
\item The paper ran e1071's defaults and kept the support vectors, which is \verb{Margin(kernel="rbf", loss="hinge",
  rule="support")}. That option follows e1071's coding, and depends on row order and reference levels as e1071 does. The
  linear hinge often predicts the larger arm for everyone. The default has neither fault.
\item The paper takes the margin to ensure overlap. It does not, hence \verb{one_arm}.
\item For the ATT the paper cuts controls to the margin, which strands the treated rows outside it.
\item The union of all pairs' margins often keeps nearly every row, so each pair has its own by default.
\item For a dose we keep the paper's rule, but it does not reduce bias: rows outside the tube are no less confounded. The
  outcome model does that work.
}
}
\value{A description to give as \code{overlap} to \code{\link{att}} and its kin.}
\references{
Ghosh, *Relaxed covariate overlap and margin-based causal effect estimation*.
}
