# Evaluates a formula by R's rules and packs the result as lists of strings and doubles. Doubles are the
# one type whose NA survives both reticulate and rpy2. The Python package runs this same file through rpy2, so it
# uses base R alone.

fail <- function(..., type = "FormulaError") {
  stop(errorCondition(paste0(...), class = c(type, "causalmargin_error")))
}

or_message <- function(fun, ...) {
  tryCatch(fun(...), error = function(e) structure(conditionMessage(e), class = "failure"))
}

as_formula <- function(formula) {
  if (is.character(formula) && length(formula) == 1) formula <- stats::as.formula(formula, globalenv())
  if (!inherits(formula, "formula") || length(formula) != 3) {
    fail("Write the formula as outcome ~ treatment | covariates, or for a design as treatment ~ covariates.")
  }
  formula
}

label_of <- function(expression) deparse1(expression, backtick = TRUE, width.cutoff = 500L)

is_call_to <- function(expression, names) {
  is.call(expression) && sub(".*::", "", deparse1(expression[[1]])) %in% names
}

# haven's labelled columns: SPSS user-missing codes become NA, and a fully labelled column becomes a factor.
without_labels <- function(x) {
  if (!inherits(x, "haven_labelled")) return(x)
  values <- as.vector(unclass(x))
  range <- attr(x, "na_range", exact = TRUE)
  values[values %in% attr(x, "na_values", exact = TRUE)] <- NA
  if (length(range)) values[which(values >= range[1] & values <= range[2])] <- NA
  labels <- sort(attr(x, "labels", exact = TRUE))
  labels <- labels[labels %in% values]
  # Two labelled codes of 0 and 1 stay numbers, so that 1 is still the treated arm or the event.
  is_categorical <- length(labels) && all(values %in% c(labels, NA)) && !all(labels %in% 0:1)
  if (is_categorical) factor(values, unname(labels), names(labels)) else values
}

pack <- function(x, name) {
  x <- without_labels(x)
  if (inherits(x, "Surv")) {
    if (!attr(x, "type") %in% c("right", "counting")) {
      fail(name, " must be right-censored with one kind of event, not of type ", attr(x, "type"), ".")
    }
    return(list(kind = "surv", parts = lapply(seq_len(ncol(x)), function(at) pack(unclass(x)[, at], name))))
  }
  if (inherits(x, "POSIXt")) x <- as.double(as.POSIXct(x)) / 86400
  if (inherits(x, "difftime")) x <- as.double(x, units = "days")
  if (inherits(x, "integer64")) x <- as.double(as.character(x))
  if (!is.atomic(x) || is.complex(x) || is.raw(x)) fail(name, " holds lists or other objects, not numbers or labels.")
  if (is.character(x) || is.factor(x)) {
    kind <- if (is.character(x)) "text" else if (is.ordered(x)) "ordered" else "factor"
    levels <- if (is.factor(x)) levels(x) else unique(x[!is.na(x)])
    codes <- if (is.factor(x)) as.integer(x) else match(x, levels)
    levels[is.na(levels)] <- "<NA>"
    return(list(kind = kind, data = as.double(codes), levels = as.list(enc2utf8(levels))))
  }
  data <- as.double(unclass(x))
  if (NCOL(x) > 1) dim(data) <- dim(x)
  list(kind = if (is.logical(x)) "logical" else "number", data = data)
}

pack_columns <- function(data, columns) {
  absent <- setdiff(columns, names(data))
  if (length(absent)) fail("The data have no column '", absent[1], "'.", nearest_name(absent[1], names(data)))
  sapply(columns, function(name) pack(data[[name]], name), simplify = FALSE)
}

nearest_name <- function(name, names) {
  distances <- utils::adist(name, names, ignore.case = TRUE)
  if (length(names) && min(distances) <= 2) paste0(" Did you mean '", names[which.min(distances)], "'?") else ""
}

evaluate <- function(expression, data, env) {
  name <- label_of(expression)
  inputs <- intersect(all.vars(expression), names(data))
  repeated <- intersect(inputs, names(data)[duplicated(names(data))])
  if (length(repeated)) fail("The data have several columns named '", repeated[1], "'.")
  columns <- lapply(as.list(data)[inputs], without_labels)
  if (is_call_to(expression, c("strata", "cluster", "offset"))) {
    fail(name, " cannot be a term. Give strata = or cluster = as an option.")
  }
  attempt <- function(columns) tryCatch(eval(expression, columns, env), error = identity)
  value <- attempt(columns)
  if (inherits(value, "error") && length(inputs) && anyNA(columns, recursive = TRUE)) {
    # Some functions, such as poly(), refuse NA: evaluate them on the complete rows.
    rows <- which(do.call(stats::complete.cases, unname(columns)))
    value <- attempt(lapply(columns, take_rows, rows))
    if (!inherits(value, "error")) value <- take_rows(value, match(seq_len(nrow(data)), rows))
  }
  if (inherits(value, "error") || NROW(value) != nrow(data) || is.function(value)) {
    unknown <- setdiff(all.vars(expression), names(data))
    if (is.name(expression)) fail("The data have no column '", name, "'.", nearest_name(unknown, names(data)))
    fail("Cannot evaluate ", name, ": ", if (inherits(value, "error")) conditionMessage(value) else "wrong length", ".")
  }
  if (is.call(expression) && is.double(value) && anyNA(value)) {
    made <- sum(is.nan(value) & !Reduce(`|`, lapply(columns, function(x) rowSums(as.matrix(is.na(x))) > 0), FALSE))
    if (made) fail(name, " is not a number in ", made, " rows. Fix the term or drop them.", type = "DataError")
  }
  c(pack(value, name), list(inputs = as.list(inputs)))
}

take_rows <- function(x, rows) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]

evaluate_variable <- function(expression, data, env) {
  if (!is_call_to(expression, "Surv")) return(evaluate(expression, data, env))
  # survival::Surv() turns competing-risk codes into NA with only a warning, so its arguments go over as they are.
  parts <- as.list(match.call(function(time, time2, event, ...) NULL, expression))[-1]
  if (!length(parts) %in% 2:3 || !all(names(parts) %in% c("time", "time2", "event"))) {
    fail("Write Surv(time, status) or Surv(entry, exit, status).")
  }
  list(kind = "surv", parts = unname(lapply(parts, evaluate, data, env)))
}

hand_over_outcome <- function(outcome, data, columns, env) {
  if (is.character(outcome)) outcome <- if (outcome %in% names(data)) as.name(outcome) else str2lang(outcome)
  if (inherits(outcome, "formula")) {
    env <- environment(outcome)
    outcome <- outcome[[2]]
  }
  list(name = label_of(outcome), variable = evaluate_variable(outcome, data, env), columns = pack_columns(data, columns))
}

split_formula <- function(formula, has_outcome) {
  right <- formula[[3]]
  has_bar <- is_call_to(right, "|")
  parts <- if (!has_outcome) {
    list(treatment = formula[[2]], covariates = right)
  } else {
    list(outcome = formula[[2]], treatment = if (has_bar) right[[2]] else right, covariates = if (has_bar) right[[3]] else 1)
  }
  if (is_call_to(parts$treatment, c("+", "*", ":", "|")) || (has_bar && !has_outcome)) {
    fail("The treatment must be one variable. Write outcome ~ treatment | covariates, or treatment ~ covariates for a design.")
  }
  parts
}

hand_over <- function(formula, data, columns, has_outcome) {
  if (!is.data.frame(data)) fail("data must be a data frame, not a ", class(data)[1], ".", type = "InputError")
  if (!nrow(data)) fail("The data have no rows.", type = "DataError")
  parts <- split_formula(formula, has_outcome)
  others <- setdiff(names(data), c(columns, all.vars(parts$outcome), all.vars(parts$treatment)))
  dot <- Reduce(function(sum, name) call("+", sum, as.name(name)), others, 1)
  covariates <- do.call(substitute, list(parts$covariates, list(. = call("(", dot))))
  terms <- stats::terms(stats::as.formula(call("~", covariates)))
  expressions <- as.list(attr(terms, "variables"))[-1]
  labels <- vapply(expressions, label_of, "")
  membership <- lapply(seq_along(attr(terms, "term.labels")), function(at) labels[attr(terms, "factors")[, at] > 0])
  is_used <- labels %in% unlist(membership) | seq_along(labels) %in% attr(terms, "offset")
  expressions <- c(expressions[is_used], parts$treatment, parts$outcome)
  variables <- lapply(expressions, evaluate_variable, data, environment(formula))
  names(variables) <- vapply(expressions, label_of, "")
  dose <- NULL
  if (is.call(parts$treatment) && NCOL(variables[[label_of(parts$treatment)]]$data) > 1) {
    dose <- label_of(parts$treatment[[2]])
    variables[[dose]] <- evaluate(parts$treatment[[2]], data, environment(formula))
  }
  dotted <- lapply(setdiff(others, all.vars(parts$covariates)), function(name) label_of(as.name(name)))
  list(
    formula = label_of(formula), n_rows = as.double(nrow(data)), outcome = if (has_outcome) label_of(parts$outcome),
    treatment = label_of(parts$treatment), dose = dose, terms = lapply(membership, as.list),
    dotted = if ("." %in% all.vars(parts$covariates)) dotted, variables = variables, columns = pack_columns(data, columns)
  )
}

own_row_names <- function(data) if (is.character(attr(data, "row.names"))) row.names(data)

vector_columns <- function(data) names(data)[vapply(data, function(x) is.atomic(x) && NCOL(x) == 1, NA)]

unpack_column <- function(data, kind, levels) {
  switch(kind,
    factor = factor(data, seq_along(levels), levels),
    logical = as.logical(data),
    replace(data, is.nan(data), NA)
  )
}

as_frame <- function(columns, names) list2DF(stats::setNames(columns, names))

join_columns <- function(data, rows, added) {
  data <- as.data.frame(data)[rows, , drop = FALSE]
  clashes <- names(data) %in% names(added)
  names(data)[clashes] <- paste0(names(data)[clashes], "_original")
  data[names(added)] <- added
  data
}
