\name{stages}
\alias{OTCI}
\alias{Full}
\alias{GBM}
\alias{IPW}
\alias{AIPW}
\alias{CBPS}
\alias{Ebal}
\alias{ARB}
\alias{DCB}
\alias{OTW}
\alias{Energy}
\alias{SVM}
\alias{BART}
\alias{CFR}
\alias{Regression}
\alias{Given}
\alias{Margin}
\alias{Crump}
\alias{Tree}
\title{Describe a Method or an Overlap Rule}
\description{
Each function holds options for the Python class of the same name. The manual in the clone's
\file{docs} folder lists them.
}
\usage{
OTCI(...)
Full(...)
GBM(...)
IPW(...)
AIPW(...)
CBPS(...)
Ebal(...)
ARB(...)
DCB(...)
OTW(...)
Energy(...)
SVM(...)
BART(...)
CFR(...)
Regression(...)
Given(...)
Margin(...)
Crump(...)
Tree(...)
}
\arguments{
  \item{\dots}{Options, by name.}
}
\value{
A description to give as \code{method} or \code{overlap}.
}
