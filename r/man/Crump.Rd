\name{Crump}
\alias{Crump}
\alias{Tree}
\title{Trim on the Propensity Score}
\description{
\code{Crump} keeps the rows of both arms whose logistic propensity score lies between a cutoff and one
less the cutoff. \code{Tree} fits a small tree to that choice, and keeps the leaves where most rows were
chosen, so that the population can be described in words; see \code{\link{overlap_rules}}.
}
\usage{
Crump(...)
Tree(...)
}
\arguments{
  \item{\dots}{The options below, by name.}
}
\section{Options}{
\describe{
  \item{\code{cutoff}}{Between 0 and 0.5. The default minimises the variance of the ATE.}
  \item{\code{depth}}{The tree's greatest depth. Default: 3.}
  \item{\code{min_share}}{The tree's smallest leaf, as a share of the rows. Default: 0.01.}
}
}
\value{A description to give as \code{overlap} to \code{\link{att}} and its kin.}
\references{Crump, Hotz, Imbens and Mitnik (2009); Traskin and Small (2011).}
