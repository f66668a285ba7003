# Sets up the Python side, whose source comes with this package.

python_home <- function() file.path(tools::R_user_dir("causalmargin"), "python")

setup_python <- function(python = NULL) {
  python <- Find(has_shared_library, if (is.null(python)) reticulate::virtualenv_starter(">=3.11", all = TRUE)$path else python)
  if (is.null(python)) {
    fail(
      "R needs Python 3.11 or later with a shared library, which conda's lacks. To get one, run: ",
      "setup_python(reticulate::install_python())",
      type = "SetupError"
    )
  }
  # pip writes into the folder that it builds, and the library may be read-only.
  dir.create(build <- tempfile())
  on.exit(unlink(build, recursive = TRUE))
  file.copy(system.file("python", package = "causalmargin"), build, recursive = TRUE, copy.mode = FALSE)
  dir.create(dirname(python_home()), showWarnings = FALSE, recursive = TRUE)
  reticulate::virtualenv_create(python_home(), python, packages = file.path(build, "python"), force = TRUE)
  prove_setup(reticulate::virtualenv_python(python_home()))
  if (nzchar(Sys.getenv("RETICULATE_PYTHON")) || reticulate::py_available()) {
    message("This R session has its own Python. To use the new one, restart R with RETICULATE_PYTHON unset.")
  }
  invisible(python_home())
}

has_shared_library <- function(python) {
  check <- paste(
    "import os, sys; from sysconfig import get_config_var as has;",
    "sys.exit(sys.version_info < (3, 11) or not (os.name == 'nt' or has('Py_ENABLE_SHARED') or has('PYTHONFRAMEWORK')))"
  )
  suppressWarnings(system2(python, c("-c", shQuote(check)), stdout = FALSE, stderr = FALSE)) == 0
}

# In a new R process, since a session can load only one Python.
prove_setup <- function(python) {
  writeLines(con = script <- tempfile(fileext = ".R"), c(
    sprintf(".libPaths(%s)", deparse1(.libPaths())),
    sprintf("Sys.setenv(RETICULATE_PYTHON = %s)", deparse1(python)),
    'fit <- causalmargin::ate(breaks ~ wool | tension, datasets::warpbreaks, "ipw", treated = "B")',
    "stopifnot(all.equal(coef(fit)[[1]], coef(lm(breaks ~ wool, datasets::warpbreaks))[[2]]))"
  ))
  output <- suppressWarnings(system2(file.path(R.home("bin"), "Rscript"), shQuote(script), stdout = TRUE, stderr = TRUE))
  if (!is.null(attr(output, "status"))) {
    found <- paste(utils::tail(output, 10), collapse = "\n")
    fail("The Python side was installed, but a trial fit failed:\n", found, type = "SetupError")
  }
  message("causalmargin is ready: a trial fit gave the right answer.")
}
