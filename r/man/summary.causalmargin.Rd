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
\title{Methods for Fits and Designs}
\description{
The usual generics. Ratios are on the log scale. Only plots and formats other than text need Python;
after \code{readRDS} they refit the analysis from what the result stores.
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
\method{plot}{causalmargin}(x, kind = NULL, ...)
}
\arguments{
  \item{object, x}{A fit or a design.}
  \item{format}{How to write the summary.}
  \item{parm}{Which effects.}
  \item{level, conf.level}{The confidence level.}
  \item{conf.int}{Whether to add the limits.}
  \item{exponentiate}{Whether to turn log ratios into ratios.}
  \item{comparison}{Which comparison, such as \code{"B vs A"}, where there are several.}
  \item{kind}{\code{"balance"} (the default), \code{"distribution"}, \code{"overlap"},
    \code{"weights"}, \code{"transport"}, \code{"survival"}, \code{"dose"}, \code{"margin_size"},
    \code{"tuning"} or \code{"forest"}.}
  \item{\dots}{For \code{plot}, the plot's options. Otherwise unused.}
}
\value{
As for other models. \code{weights} has one value for each row of the data.
}
