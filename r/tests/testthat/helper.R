library(survival)

quietly <- function(code) suppressWarnings(code, classes = "causalmargin_warning")

rotterdam <- survival::rotterdam
rotterdam$arm <- factor(rotterdam$chemo + 2 * rotterdam$hormon, 0:3, c("none", "chemo", "hormon", "both"))

in_new_r <- function(code, env = character()) {
  script <- tempfile(fileext = ".R")
  writeLines(c(sprintf(".libPaths(%s)", deparse1(.libPaths())), "library(causalmargin)", code), script)
  system2(file.path(R.home("bin"), "Rscript"), script, stdout = TRUE, stderr = TRUE, env = c("R_TESTS=", env))
}
