\name{balance}
\alias{balance}
\alias{table_one}
\alias{arm_means}
\alias{survival_table}
\alias{logrank}
\alias{proportional_hazards}
\alias{dose_curve}
\alias{dose_contrast}
\alias{sensitivity}
\alias{relaxed_overlap}
\alias{one_arm_regions}
\alias{overlap_rules}
\alias{margin_sizes}
\alias{transport_plan}
\title{Tables of a Fit or a Design}
\description{
Each function calls the corresponding method of the Python result.
}
\usage{
balance(x, ...)
table_one(x, ...)
arm_means(x, ...)
survival_table(x, ...)
logrank(x, ...)
proportional_hazards(x, ...)
dose_curve(x, ...)
dose_contrast(x, ...)
sensitivity(x, ...)
relaxed_overlap(x, ...)
one_arm_regions(x, ...)
overlap_rules(x, ...)
margin_sizes(x, ...)
transport_plan(x, ...)
}
\arguments{
  \item{x}{A fit or a design.}
  \item{\dots}{Options, by name.}
}
\value{
A data frame, with any convention in its \code{note} attribute.
}
\details{
\describe{
  \item{\code{balance}}{Balance before and after. Takes \code{binary} and \code{interactions}.}
  \item{\code{table_one}}{Covariates by arm, before and after.}
  \item{\code{arm_means}}{Each arm's mean outcome.}
  \item{\code{survival_table}}{Kaplan-Meier estimates. Takes \code{times} and \code{adjusted}.}
  \item{\code{logrank}}{The log-rank test.}
  \item{\code{proportional_hazards}}{The test of a constant hazard ratio. Takes \code{transform}.}
  \item{\code{dose_curve}}{The dose-response curve. Takes \code{doses}.}
  \item{\code{dose_contrast}}{The effect of \code{dose} against \code{reference}.}
  \item{\code{sensitivity}}{A list of E-values and bounds. Takes \code{gammas}.}
  \item{\code{relaxed_overlap}}{Whether the arms' convex hulls meet.}
  \item{\code{one_arm_regions}}{Regions from which an arm is absent.}
  \item{\code{overlap_rules}}{Who the overlap rule keeps.}
  \item{\code{margin_sizes}}{Bootstrap sizes of the margin. Takes \code{n_boot}.}
  \item{\code{transport_plan}}{The mass that each row sends to each other row.}
}
}
