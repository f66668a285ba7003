\name{effect_by}
\alias{effect_by}
\alias{print.causalmargin_effect_by}
\alias{plot.causalmargin_effect_by}
\title{How an Effect Varies with Covariates}
\description{
Regresses a fit's doubly robust scores on some terms, which gives the best linear projection of the
conditional effect on them. The fit must be a corrected difference of means or risks.
}
\usage{
effect_by(x, terms, comparison = NULL)
\method{plot}{causalmargin_effect_by}(x, covariate = names(x$charts)[1], ...)
}
\arguments{
  \item{x}{A fit; for \code{plot}, the result of \code{effect_by}.}
  \item{terms}{A one-sided formula in the fit's covariates, such as \code{~ ns(age, 3) + sex}. Python
    evaluates it, so it cannot use your own functions.}
  \item{comparison}{Which effect, where there are several.}
  \item{covariate}{Which covariate to draw the effect against.}
  \item{\dots}{Unused.}
}
\value{
A list with the \code{coefficients}, the \code{test} that all slopes are zero, and \code{profiles}: for
each covariate, the effect at its values, averaged over the others. \code{plot} returns a ggplot.
}
