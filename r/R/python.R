# The tie to Python: finding it, calling it, and raising its errors and warnings as R conditions.

state <- new.env()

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
        "The Python package pycausalmargin was not found. Run causalmargin::setup_python(), and restart R.\n",
        "If you choose a Python yourself, as with RETICULATE_PYTHON, install pycausalmargin with its pip.",
        type = "SetupError"
      )
    }
    found <- reticulate::import("pycausalmargin.bridge")
    if (!reticulate::py_has_attr(found, "R_FORMAT") || found$R_FORMAT != format_version) {
      fail("The Python side is from another release. Run causalmargin::setup_python(), and restart R.", type = "SetupError")
    }
    state$bridge <- found
  }
  state$bridge
}

python <- function(name, ...) {
  result <- bridge()$guarded(name, ...)
  if (!is.null(result$error)) fail(result$error$message, type = result$error$type)
  for (found in result$warnings) {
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

# reticulate turns a bare vector into a Python list. An array costs a copy, so a job keeps the user's own vectors.
as_arrays <- function(packed) {
  if (is.list(packed)) return(lapply(packed, as_arrays))
  if (is.double(packed) && is.null(dim(packed))) dim(packed) <- length(packed)
  packed
}
