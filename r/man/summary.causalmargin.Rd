\name{summary.causalmargin}
\alias{print.causalmargin}
\alias{print.summary.causalmargin}
\alias{summary.causalmargin}
\alias{weights.causalmargin}
\alias{plot.causalmargin}
\alias{plot.causalmargin_comparison}
\alias{coef.causalmargin_fit}
\alias{vcov.causalmargin_fit}
\alias{nobs.causalmargin_fit}
\alias{confint.causalmargin_fit}
\alias{tidy.causalmargin_fit}
\alias{glance.causalmargin_fit}
\alias{augment.causalmargin}
\alias{formula.causalmargin}
\alias{update.causalmargin}
\title{Methods for Fits and Designs}
\description{
The usual generics. Ratios are on the log scale. Printing, \code{coef}, \code{vcov}, \code{confint},
\code{tidy}, \code{glance} and \code{weights} work without Python. Where events are few, limits and
p-values come from binomial limits, not from the standard error, and levels other than 0.95 need Python.
}
\usage{
\method{summary}{causalmargin}(object, format = c("text", "markdown", "html", "latex"), ...)
\method{print}{causalmargin}(x, ...)
\method{coef}{causalmargin_fit}(object, ...)
\method{vcov}{causalmargin_fit}(object, ...)
\method{nobs}{causalmargin_fit}(object, ...)
\method{confint}{causalmargin_fit}(object, parm, level = 0.95, ...)
\method{weights}{causalmargin}(object, comparison = NULL, ...)
\method{tidy}{causalmargin_fit}(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...)
\method{glance}{causalmargin_fit}(x, ...)
\method{augment}{causalmargin}(x, comparison = NULL, ...)
\method{formula}{causalmargin}(x, env = parent.frame(), ...)
\method{update}{causalmargin}(object, formula., ..., evaluate = TRUE)
\method{plot}{causalmargin}(x, kind = NULL, ..., primary = NULL)
}
\arguments{
  \item{object, x}{A fit or a design.}
  \item{format}{How to write the summary.}
  \item{parm}{Which effects.}
  \item{level, conf.level}{The confidence level.}
  \item{conf.int}{Whether to add the limits.}
  \item{exponentiate}{Whether to turn log ratios into ratios.}
  \item{comparison}{Which comparison, such as \code{"B vs A"}, where there are several.}
  \item{env}{The formula's environment.}
  \item{formula.}{A change such as \code{. ~ . + age} or \code{y2 ~ . | . - sex}. A dot stands for the old
    outcome, treatment or covariates. Without a bar, the right side is the covariates.}
  \item{evaluate}{Whether to run the new call, or return it.}
  \item{kind}{\code{"balance"} (the default), \code{"distribution"}, \code{"overlap"}, \code{"weights"},
    \code{"transport"}, \code{"flow"}, \code{"survival"}, \code{"incidence"}, \code{"dose"},
    \code{"forest"}, \code{"margin_size"} or \code{"tuning"}. The last two refit.}
  \item{primary}{In the forest plot of subgroups, the fit to all rows; in that of methods, a method's name.}
  \item{\dots}{For \code{update}, the arguments to change. For \code{plot}, the plot's options: curves over
    time take \code{time_unit = c(years = 365.25)}, \code{horizon}, \code{risk = TRUE},
    \code{crude = FALSE}, \code{band} and \code{cause}.}
}
\value{
As for other models. \code{weights} has one value for each row of the data. \code{augment} adds to the
data \code{.weights}, which include any sampling weights, and where they exist \code{.matched_set} and
\code{.score}. \code{plot} returns a ggplot.
}
