\name{reexports}
\alias{glance}
\alias{tidy}
\title{Generics from Other Packages}
\description{
\code{glance} and \code{tidy} come from the package generics.
}
\keyword{internal}
