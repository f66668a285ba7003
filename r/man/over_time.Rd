\name{over_time}
\alias{over_time}
\alias{strategies}
\alias{followers}
\alias{by_period}
\alias{weight_parts}
\title{Treatments That Change Over Time}
\description{
\code{over_time()} weights each person's periods by the inverse probability of their treatments and
of staying uncensored, and fits a marginal structural model. \code{strategies()} estimates the risk
or mean had everyone followed each of some rules, by sequentially doubly robust regression.
}
\usage{
over_time(formula, data, treatment, censoring = NULL, id = NULL, period = NULL, ...)
strategies(x, strategies = NULL, time = NULL, ...)
followers(x, strategies = NULL)
by_period(x)
weight_parts(x)
}
\arguments{
  \item{formula}{The structural model, as in \code{Surv(start, stop, event) ~ a + v} or
    \code{y ~ cumsum(a)}.}
  \item{data}{A data frame or a survey design, with a row for each person and period in any order.
    Without \code{id}, a row for each person.}
  \item{treatment, censoring}{\code{indicator ~ stabilising terms | confounders}. The terms before
    the bar are in the numerator too; without a bar the weights are not stabilised. For wide data, a
    list with a formula for each period, and \code{NULL} for a period without censoring.}
  \item{id}{The name of the column that identifies the person.}
  \item{period}{For a final outcome, the name of the column that orders a person's rows.}
  \item{\dots}{For \code{over_time()}: \code{treated}, \code{measure}, \code{ties}, \code{trim},
    \code{classifier}, \code{folds}, \code{sampling_weights}, \code{cluster}, \code{survey_strata},
    \code{cov_type}, \code{missing} and \code{seed}. For \code{strategies()}: \code{measure}
    (\code{"difference"} or \code{"ratio"}) and \code{adjust} (\code{"flexible"} or \code{"linear"}).}
  \item{x}{A result of \code{over_time()}. \code{followers()} and \code{by_period()} also take one
    of \code{strategies()}.}
  \item{strategies}{A named list of rules, each compared with the first. A rule is 0, 1, a condition
    such as \code{~ l < 0}, or a list of those with one for each period. The default is
    \code{list(never = 0, always = 1)}. A condition may use the columns of the weight models and
    constants, but not variables of your session.}
  \item{time}{For a time to event, the ends of the periods by which risks are compared.}
}
\details{
Within a period come the covariates, then treatment, then censoring, then the outcome. A person's
censoring indicator is 1 in the last row, whose outcome is not used. \code{lag()} and
\code{cumsum()} work within a person, and \code{lag()} is 0 in the first period.

The default standard errors allow for fitting the weights. The page \file{docs/over-time.md} of the
manual gives the methods and their assumptions.
}
\value{
\code{over_time()} and \code{strategies()} return fits, for \code{coef()}, \code{confint()},
\code{tidy()}, \code{\link{balance}()}, \code{plot()}, \code{report()} and
\code{\link{save_result}()}. The first also has \code{weights()}, and the second \code{arm_means()}
and \code{risks()}.

\code{followers()} counts who still follows each strategy in each period, \code{by_period()} gives
each period's people and weights, and \code{weight_parts()} each row's treatment and censoring
weights.
}
\examples{
\dontrun{
fit <- over_time(
  Surv(start, stop, event) ~ a + v, rows, id = "id",
  treatment = a ~ start + lag(a) + v | x + l,
  censoring = lost ~ start + a + v | x + l
)
strategies(fit, list(never = 0, always = 1, "if low" = ~ l < 0), time = 5)
}
}
