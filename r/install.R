# Installs the R package and its Python side from this clone: Rscript r/install.R
here <- dirname(normalizePath(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))))

needed <- Filter(function(name) !requireNamespace(name, quietly = TRUE), c("generics", "reticulate", "tibble"))
if (length(needed)) install.packages(needed, repos = "https://cloud.r-project.org")

python <- Sys.getenv("PYTHON", Sys.which(if (.Platform$OS.type == "windows") "python" else "python3"))
if (!nzchar(python) || system2(python, c("-c", shQuote("import sys; sys.exit(sys.version_info < (3, 11))"))) != 0) {
  stop("Python 3.11 or later is needed. Install it, or set PYTHON to its path.", call. = FALSE)
}
home <- file.path(tools::R_user_dir("causalmargin"), "python")
run <- function(command, ...) if (system2(command, shQuote(c(...))) != 0) stop(command, " failed.", call. = FALSE)
run(python, "-m", "venv", home)
run(reticulate::virtualenv_python(home), "-m", "pip", "install", "--quiet", dirname(here))
run(file.path(R.home("bin"), "R"), "CMD", "INSTALL", here)
