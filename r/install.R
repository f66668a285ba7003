# Builds the R package from this clone, installs it with its vignette, and sets up its Python side: Rscript r/install.R
here <- dirname(normalizePath(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))))

needed <- c("generics", "ggplot2", "knitr", "reticulate", "rmarkdown", "tibble")
needed <- Filter(function(name) !requireNamespace(name, quietly = TRUE), needed)
if (length(needed)) install.packages(needed, repos = "https://cloud.r-project.org")

run <- function(program, ...) {
  if (system2(file.path(R.home("bin"), program), shQuote(c(...))) != 0) stop(paste(program, ...), " failed.", call. = FALSE)
}
install <- function(...) {
  run("R", "CMD", "build", ..., here)
  run("R", "CMD", "INSTALL", list.files(pattern = "^causalmargin_.*gz$"))
}
setwd(tempdir())
install("--no-build-vignettes")
run("Rscript", "-e", "causalmargin::setup_python(if (nzchar(Sys.getenv('PYTHON'))) Sys.getenv('PYTHON'))")
# The vignette runs fits, so it comes last.
if (rmarkdown::pandoc_available()) install() else message("The vignette was left out, since it needs pandoc.")
