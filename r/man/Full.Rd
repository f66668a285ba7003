% Written by write_help.py from docs/methods/full.md.
\name{Full}
\alias{Full}
\encoding{UTF-8}
\title{Optimal full matching}
\description{
When matched sets are wanted, for a stratified analysis or Rosenbaum bounds.
}
\usage{Full(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{distance}}{The log odds, refitted inside any overlap. Also \verb{"probability"}, \verb{"mahalanobis"} (pooled within arms), or a column of scores. Default: \verb{"logit"}.}
  \item{\verb{caliper}}{A number, in SDs of a score or in Mahalanobis units; or a mapping such as \verb{list(score = 0.2, age = 5)}, as for \verb{nearest}. Default: none.}
  \item{\verb{exact}}{One or more columns. Default: none.}
  \item{\verb{min_controls}}{Controls per treated row; 0.5 allows two treated rows to a control. Default: none.}
  \item{\verb{max_controls}}{Likewise. Default: none.}
}
}
\section{Objective}{
Every set has one row of one arm and one or more of the other, and the sum of treated-control distances within sets is
least. The optimum is exact. One score takes a linear-time programme, or a flow along the line under ratio limits.
Several dimensions, or calipers on columns, take a minimum-cost flow on pairs added by reduced cost.
\verb{diagnostics["total_distance"]} is the optimum.
}
\section{Estimands}{
ATT, ATC and ATE. Many arms are matched in pairs. Rows with no permitted partner are unmatched and counted.
}
\section{Standard errors}{
Clustered by set, with MatchIt's small-sample factors; \verb{cov_type="HC0"} omits them. A set with several rows in both arms
is treated as a stratum. The default hazard ratio is weighted and marginal; \verb{hazard="within_sets"} stratifies.
}
\section{Size limits}{
Mahalanobis matching is quadratic at worst, and takes 10^13 pairs times columns. Tight ratio limits in two or three
dimensions are its slowest case, since matches are pushed far.
}
\section{Differences from the paper and from R}{
\itemize{
\item MatchIt matches on probabilities unless given \verb{link = "linear.logit"}, and optmatch stops at a tolerance.
\item The optimal sets need not be unique. We break ties by the rows' values, so row order does not matter. Without ratio
  limits, sets that share identical rows are pooled, so those rows get equal weight.
\item Under partial separation the score is fitted with a weak prior, with a warning.
}
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Rosenbaum (1991); the R packages optmatch and MatchIt.
}
