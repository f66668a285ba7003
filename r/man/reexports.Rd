\name{reexports}
\alias{augment}
\alias{glance}
\alias{tidy}
\title{Generics from Other Packages}
\description{
\code{augment}, \code{glance} and \code{tidy} come from the package generics.
}
\keyword{internal}
