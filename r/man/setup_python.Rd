\name{setup_python}
\alias{setup_python}
\title{Set Up the Python Side}
\description{
Makes a Python environment under \code{tools::R_user_dir("causalmargin")}, installs into it the copy
of pycausalmargin that comes with this package, and runs a trial fit. Call it once after you install
or upgrade the package. It downloads NumPy and the other libraries with pip.
}
\usage{
setup_python(python = NULL)
}
\arguments{
  \item{python}{The path of a Python, 3.11 or later, that has a shared library. The default is the
    first such that reticulate finds. If there is none, give \code{reticulate::install_python()}.}
}
\value{
The environment's folder, invisibly. If the trial fit fails, so does the call.
}
