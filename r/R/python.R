# The tie to Python: finding it, calling it, and raising its errors and warnings as R conditions.

state <- new.env()

python_home <- function() file.path(tools::R_user_dir("causalmargin"), "python")

bridge <- function() {
  if (is.null(state$bridge)) {
    # A Python that the user chose is left alone. reticulate must not fetch one, since the package is not on PyPI.
    chosen <- reticulate::py_available() || nzchar(Sys.getenv("RETICULATE_PYTHON"))
    if (!chosen && dir.exists(python_home())) {
      reticulate::use_virtualenv(python_home(), required = TRUE)
      chosen <- TRUE
    }
    if (!chosen || !reticulate::py_module_available("pycausalmargin")) {
      fail(
        "The Python package pycausalmargin was not found. In your clone of pycausalmargin, run: Rscript r/install.R\n",
        "If you choose a Python yourself, as with RETICULATE_PYTHON, run its pip in the clone: pip install .",
        type = "SetupError"
      )
    }
    state$bridge <- reticulate::import("pycausalmargin.bridge")
  }
  state$bridge
}

python <- function(name, ..., quiet = FALSE) {
  result <- bridge()$guarded(name, ...)
  if (!is.null(result$error)) fail(result$error$message, type = result$error$type)
  for (found in if (!quiet) result$warnings) {
    warning(warningCondition(found$message, class = c(found$type, "causalmargin_warning")))
  }
  result$value
}

# Options as reticulate should see them: no classes, and no NA, which would arrive as TRUE or as text.
plain <- function(options) {
  lapply(options, function(value) {
    if (is.function(value) || inherits(value, "python.builtin.object")) return(value)
    if (is.list(value)) return(plain(unclass(value)))
    if (anyNA(value)) fail("An option cannot be NA. Use NULL for its default.", type = "InputError")
    if (is.factor(value)) as.character(value) else as.vector(value)
  })
}

# Turns the tables that Python sent into data frames, wherever they are in a list.
tables <- function(value) {
  if (!is.list(value)) return(if (is.array(value) && length(dim(value)) == 1) as.vector(value) else value)
  if (is.null(value[["table"]])) return(lapply(value, tables))
  columns <- lapply(value[["table"]], function(column) if (is.list(column)) as.character(column) else nan_as_na(column))
  structure(list2DF(columns), note = if (nzchar(value$note)) value$note)
}

nan_as_na <- function(x) if (is.double(x) && anyNA(x)) replace(as.vector(x), is.nan(x), NA) else as.vector(x)

# Results hold no Python object. The last few are remembered here, and any other is rebuilt from its job.
remember <- function(job, object) {
  force(object) # computing it may remember its parent
  recent <- c(list(list(job = job, object = object)), state$recent)
  for (entry in recent[-(1:4)]) entry$object$release()
  state$recent <- utils::head(recent, 4)
  object
}

# reticulate turns a bare vector into a Python list. An array costs a copy, so a job keeps the user's own vectors.
as_arrays <- function(packed) {
  if (is.list(packed)) return(lapply(packed, as_arrays))
  if (is.double(packed) && is.null(dim(packed))) dim(packed) <- length(packed)
  packed
}

compute <- function(job, quiet = FALSE) {
  remember(job, switch(job$verb,
    estimate = python("estimate", recall(job$parent), as_arrays(job$outcome), plain(job$options), quiet = quiet),
    member = python("member", recall(job$parent), job$at),
    python("run", job$verb, as_arrays(job$packed), plain(current_options(job)), quiet = quiet)
  ))
}

recall <- function(job) {
  for (entry in state$recent) if (identical(entry$job, job)) return(entry$object)
  compute(job, quiet = TRUE)
}

