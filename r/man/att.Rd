\name{att}
\alias{att}
\alias{atc}
\alias{ate}
\alias{ato}
\alias{dose_response}
\alias{design}
\alias{compare_methods}
\alias{estimate.causalmargin_design}
\alias{estimate}
\alias{causalmargin}
\title{Estimate a Causal Effect}
\description{
The average effect on the treated, the controls, everyone or the overlap population, or the response
to a dose. \code{design} stops before the outcome and \code{estimate} resumes.
\code{compare_methods} runs several methods on the same rows.
}
\usage{
att(formula, data, method = NULL, overlap = NULL, ...)
atc(formula, data, method = NULL, overlap = NULL, ...)
ate(formula, data, method = NULL, overlap = NULL, ...)
ato(formula, data, method = NULL, overlap = NULL, ...)
dose_response(formula, data, method = NULL, overlap = NULL, ...)
design(formula, data, estimand = "ATT", method = NULL, overlap = NULL, ...)
compare_methods(formula, data, estimand = "ATT", methods = NULL, overlap = NULL, ...)
estimate(x, ...)
\method{estimate}{causalmargin_design}(x, outcome, ...)
}
\arguments{
  \item{formula}{\code{outcome ~ treatment | covariates}, or \code{treatment ~ covariates} for a
    design. The outcome may be \code{Surv(time, status)} or \code{Surv(entry, exit, status)}.}
  \item{data}{A data frame, or a list of imputed data frames to pool.}
  \item{method}{A name such as \code{"otci"} (the default), \code{"margin"}, \code{"full"},
    \code{"ipw"} or \code{"ebal"}, or a description such as \code{\link{Ebal}(moments = 2)}.}
  \item{methods}{A vector or list of such methods.}
  \item{overlap}{\code{"margin"}, \code{"crump"}, \code{"tree"}, or a description such as
    \code{\link{Margin}(cost = 2)}.}
  \item{estimand}{\code{"ATT"}, \code{"ATC"}, \code{"ATE"}, \code{"ATO"} or \code{"dose"}.}
  \item{x}{A design.}
  \item{outcome}{An expression in the data's columns, or its text.}
  \item{\dots}{Any option of the Python package, by name: \code{treated}, \code{reference},
    \code{adjust}, \code{measure}, \code{time}, \code{hazard}, \code{ties}, \code{strata},
    \code{cov_type}, \code{n_boot}, \code{sampling_weights}, \code{cluster}, \code{by},
    \code{missing}, \code{seed}, \code{n_jobs}, \code{progress}, and the method's own. Columns are
    named by strings.}
}
\value{
A plain list that survives \code{saveRDS}; see \code{\link{summary.causalmargin}}. It holds the
data. \code{compare_methods} returns a data frame. Errors have the class \code{causalmargin_error},
and warnings \code{causalmargin_warning}.
}
\examples{
\dontrun{
fit <- att(Surv(dtime, death) ~ hormon | age + size + nodes, survival::rotterdam, method = "margin")
summary(fit)
}
}
