\name{save_result}
\alias{save_result}
\alias{load_result}
\title{Save a Result for R and Python}
\description{
\code{save_result} writes a fit or a design to a file that \code{load_result} opens in R, and
\code{pycausalmargin.load} in Python. The file holds data and no code, and is written whole or not at
all. A loaded result gives its tables, plots and report without refitting.
}
\usage{
save_result(x, path, columns = NULL)
load_result(path)
}
\arguments{
  \item{x}{A fit, a design, subgroups or a pooled fit.}
  \item{path}{The file, such as \code{"study.cmfit"}.}
  \item{columns}{Further columns to keep, such as the outcomes that a design will be given.}
}
\details{
Of the data, the file holds the columns that the analysis used, row by row, so guard it as you guard
the data. \code{saveRDS} works too, and keeps the whole data frame and the call.
}
\value{
\code{save_result} returns the path, invisibly, and \code{load_result} the result.
}
