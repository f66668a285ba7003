# Results that were saved, perhaps by an earlier release, and their Python side.

format_version <- 2L

rebuilt <- function(x) {
  if (!isTRUE(x$format_version <= format_version)) {
    fail("This result was saved by a newer causalmargin. Upgrade the package to use it.", type = "InputError")
  }
  object <- recall(x$job)
  if (!same_estimates(x, object) || (x$format_version < format_version && !same_design(x, object))) {
    warning("Refitting with this version gives other results than the saved ones. New tables and plots show the refit.", call. = FALSE)
  }
  object
}

is_close <- function(saved, refitted) isTRUE(all.equal(as.vector(saved), as.vector(refitted), 1e-6))

same_estimates <- function(x, object) is.null(x[["coefficients"]]) || is_close(x$coefficients, python("params", object))

same_design <- function(x, object) {
  found <- python("describe", object)
  if (found$kind == "comparison") return(is_close(x$estimates, tables(found)$estimate))
  weights_of <- function(result) nan_as_na(unlist(lapply(result$comparisons, `[[`, "weights")))
  is_close(weights_of(x), weights_of(found))
}

# Format 1 had other defaults for two options of the design. Spelling them out keeps its rows and weights.
current_options <- function(job) {
  options <- job$options
  if (!is.null(job$format_version) || job$verb == "compare_methods") return(options)
  name_of <- function(stage) tolower(toString(if (is.list(stage)) stage$stage else stage))
  method <- name_of(options[["method"]])
  estimand <- tolower(c(options[["estimand"]], job$verb)[1])
  is_otci <- method == "otci" || (method == "" && estimand %in% c("att", "atc", "ate"))
  if (is_otci && !"gamma" %in% c(names(options), names(as.list(options[["method"]])[["options"]]))) options$gamma <- 0.01
  if ("margin" %in% c(method, name_of(options[["overlap"]]))) {
    options$overlap <- do.call(Margin, c(as.list(options[["overlap"]])[["options"]], list(one_arm = "keep")))
  }
  options
}
