\name{matched_data}
\alias{matched_data}
\alias{for_cobalt}
\alias{report}
\alias{member}
\title{Export a Fit or a Design}
\description{
\code{matched_data} gives the rows used, ready for \code{lm}, \code{coxph} and \code{survey}.
\code{cobalt::bal.tab} reads a result as it is, with \code{comparison} where there are several, and
\code{for_cobalt} gives the list that it is handed. \code{report} writes a self-contained page. \code{member} takes one fit from
subgroups or imputations.
}
\usage{
matched_data(x, comparison = NULL, all_rows = FALSE)
for_cobalt(x, comparison = NULL)
report(x, path, ...)
member(x, which)
}
\arguments{
  \item{x}{A fit or a design.}
  \item{comparison}{Which comparison, where there are several.}
  \item{all_rows}{Whether to include rows with no weight.}
  \item{path}{The HTML file to write.}
  \item{which}{A position, or a name from \code{x$members}.}
  \item{\dots}{\code{methods}, the other estimators to show.}
}
\value{
\code{matched_data} adds the columns \code{weights} and, where they exist, \code{matched_set},
\code{score} and \code{cox_weights}.
}
