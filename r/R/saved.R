# A result holds a record of all that Python found, beside the data. Nothing here refits.

format_version <- 3L

# The call that a result goes back to, with the steps of estimate() and member() since.
history <- function(job) {
  if (is.null(job$parent)) return(c(job, list(members = list())))
  found <- history(job$parent)
  if (job$verb == "member") found$members <- c(found$members, job$at)
  if (job$verb == "estimate") {
    found$outcomes <- if (is.null(job[["outcome"]])) job$outcomes else list(job[["outcome"]]) # as before format 3
    found$outcome_options <- job$options
  }
  found
}

# The Python side of a result. The last few stay open, and any other is read from its record.
rebuilt <- function(x) {
  if (inherits(x, "causalmargin_comparison")) x <- c(attr(x, "stored"), list(table = x))
  if (!is.list(x) || is.null(x[["format_version"]])) fail("x must be a result of causalmargin.", type = "InputError")
  if (!isTRUE(x$format_version <= format_version)) {
    fail("This result was saved by a newer causalmargin. Upgrade the package to use it.", type = "InputError")
  }
  key <- if (x$format_version < 3) x else x$record
  for (entry in state$recent) if (identical(entry$key, key) && identical(entry$job, x$job)) return(entry$object)
  remember(key, x$job, if (x$format_version < 3) migrated(x) else opened(x))
}

remember <- function(key, job, object) {
  recent <- c(list(list(key = key, job = job, object = object)), state$recent)
  for (entry in recent[-(1:4)]) entry$object$release()
  state$recent <- utils::head(recent, 4)
  object
}

opened <- function(x) {
  call <- history(x$job)
  if (call$verb == "load" || is.null(call$packed)) return(python("open", x$record, list(), NULL))
  python("open", x$record, as_arrays(call$packed), as_arrays(call[["outcomes"]]))
}

# Formats 1 and 2 held the weights and the figures, of which Python makes a record.
migrated <- function(x) {
  if (!is.null(x[["table"]])) {
    columns <- lapply(x$table, function(column) as.list(if (is.double(column)) replace(column, is.na(column), NaN) else column))
    return(python("migrate_methods", columns, toString(attr(x$table, "note"))))
  }
  call <- history(x$job)
  stored <- c(
    as_arrays(list(
      coefficients = unname(x[["coefficients"]]), vcov = c(x[["vcov"]]), df = x[["df"]],
      comparisons = lapply(x[["comparisons"]], `[[`, "weights")
    )),
    list(
      format = x$format_version, text = x$text, names = as.list(names(x[["coefficients"]])), measure = x[["measure"]],
      glance = lapply(x[["glance"]], as.list), diagnostics = x[["diagnostics"]]
    )
  )
  python("migrate", stored, list(
    verb = call$verb, packed = as_arrays(call$packed), options = plain(call$options), members = call$members,
    outcomes = as_arrays(call[["outcomes"]]), outcome_options = plain(call[["outcome_options"]])
  ))
}

save_result <- function(x, path, columns = NULL) {
  if (!inherits(x, "causalmargin")) fail("x must be a fit or a design.", type = "InputError")
  object <- rebuilt(x)
  wanted <- union(intersect(unlist(python("used_columns", object)), unlist(lapply(x$frames, names))), columns)
  packed <- lapply(x$frames, function(frame) pack_columns(frame, wanted[!vapply(wanted, function(name) NCOL(frame[[name]]) > 1, NA)]))
  python("save", object, path.expand(path), as_arrays(packed), as.list(columns))
  invisible(path)
}

load_result <- function(path) {
  object <- python("load", path.expand(path))
  found <- python("saved_data", object)
  frames <- lapply(found$packed, function(packed) {
    list2DF(lapply(packed$columns, function(column) unpack_column(as.vector(column$data), column$kind, unlist(column$levels))))
  })
  as_result(object, list(verb = "load", packed = found$packed, options = found["sampling_weights"]), frames)
}
