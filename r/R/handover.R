# Evaluates a formula by R's rules, and packs its terms and variables for Python.

grid_steps <- 200 # between two knots of a dose's basis

fail <- function(..., type = "FormulaError") {
  stop(errorCondition(paste0(...), class = c(type, "causalmargin_error")))
}

or_message <- function(fun, ...) {
  tryCatch(fun(...), error = function(e) structure(conditionMessage(e), class = c("failure", class(e)[1])))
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

# Inside a term a labelled column is its codes, which no text equals. So text that it is compared with is a label.
labels_as_codes <- function(expression, columns) {
  if (!is.call(expression)) return(expression)
  if (is_call_to(expression, c("==", "!=", "%in%"))) {
    for (side in 2:3) {
      column <- if (is.name(expression[[side]])) columns[[as.character(expression[[side]])]]
      other <- expression[[5 - side]]
      text <- if (is_call_to(other, "c")) as.list(other)[-1] else list(other)
      if (is_labelled(column) && all(vapply(text, is.character, NA))) {
        codes <- codes_for(unlist(text), column, label_of(expression[[side]]))
        if (length(codes) > 1 && !is_call_to(expression, "%in%")) fail(label_of(expression), " names several codes. Use %in%.")
        expression[[5 - side]] <- codes
        return(expression)
      }
    }
  }
  for (at in seq_along(expression)[-1]) {
    if (is.call(expression[[at]])) expression[[at]] <- labels_as_codes(expression[[at]], columns)
  }
  expression
}

codes_for <- function(text, column, name) {
  labels <- c(attr(column, "labels", exact = TRUE), labels_in_use(column))
  unknown <- setdiff(text, names(labels))
  if (length(unknown) && !is.character(column)) {
    fail("'", unknown[1], "' is not among the labels of ", name, ": ", toString(unique(names(labels)), 200), ".")
  }
  unique(c(unname(labels[names(labels) %in% text]), if (is.character(column)) unknown))
}

columns_in <- function(expression, data) {
  names <- all.vars(expression)
  names[names %in% names(data)]
}

value_of <- function(expression, data, env) {
  name <- label_of(expression)
  inputs <- columns_in(expression, data)
  repeated <- inputs[inputs %in% names(data)[duplicated(names(data))]]
  if (length(repeated)) fail("The data have several columns named '", repeated[1], "'.")
  columns <- lapply(as.list(data)[inputs], without_user_missing)
  if (is_call_to(expression, c("strata", "cluster", "offset"))) {
    fail(name, " cannot be a term. Give strata = or cluster = as an option.")
  }
  expression <- labels_as_codes(expression, columns)
  attempt <- function(columns) tryCatch(eval(expression, columns, env), error = identity)
  value <- attempt(columns)
  if (inherits(value, "error") && length(inputs) && anyNA(columns, recursive = TRUE)) {
    # Some functions, such as poly(), refuse NA: evaluate them on the complete rows.
    rows <- which(do.call(stats::complete.cases, unname(columns)))
    value <- fitted <- attempt(lapply(columns, take_rows, rows))
    if (!inherits(value, "error")) value <- take_rows(value, match(seq_len(nrow(data)), rows))
    if (is.matrix(value)) attributes(value) <- utils::modifyList(attributes(fitted), list(dim = dim(value), dimnames = NULL))
  }
  if (inherits(value, "error") || NROW(value) != nrow(data) || is.function(value)) {
    if (is.name(expression)) no_such_column(as.character(expression), data)
    fail("Cannot evaluate ", name, ": ", if (inherits(value, "error")) conditionMessage(value) else "wrong length", ".")
  }
  if (is.call(expression) && is.double(value) && !inherits(value, "integer64") && anyNA(value)) {
    was_missing <- Reduce(`|`, lapply(columns, function(x) rowSums(as.matrix(is.na(x))) > 0), FALSE)
    made <- sum(is.nan(unclass(value)) & !was_missing)
    if (made) fail(name, " is not a number in ", made, " rows. Fix the term or drop them.", type = "DataError")
  }
  value
}

# A call also brings the numeric columns that it reads, for Python to check for missing codes.
evaluate <- function(expression, data, env, value = value_of(expression, data, env)) {
  inputs <- columns_in(expression, data)
  packed <- c(pack(value, label_of(expression), as_codes = is.call(expression)), list(inputs = as.list(inputs)))
  if (!is.call(expression)) return(packed)
  is_numeric <- function(name) is.numeric(unclass(data[[name]])) && !is.factor(data[[name]]) && NCOL(data[[name]]) == 1
  ingredients <- sapply(Filter(is_numeric, inputs), function(name) pack(data[[name]], name, as_codes = TRUE), simplify = FALSE)
  c(packed, list(ingredients = ingredients))
}

column_label <- function(x) {
  label <- attr(x, "label", exact = TRUE)
  if (is.character(label) && length(label) == 1 && !is.na(label)) iconv(enc2utf8(label[[1]]), "UTF-8", "UTF-8", "byte") else ""
}

take_rows <- function(x, rows) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]

evaluate_variable <- function(expression, data, env) {
  if (!is_call_to(expression, "Surv")) return(evaluate(expression, data, env))
  # survival::Surv() turns competing-risk codes into NA with only a warning, so its arguments go over as they are.
  parts <- as.list(match.call(function(time, time2, event, type, ...) NULL, expression))[-1]
  type <- eval(parts[["type"]], env)
  parts$type <- NULL
  is_known <- is.null(type) || identical(type, "mstate") || identical(type, c("right", "counting")[length(parts) - 1])
  if (!length(parts) %in% 2:3 || !all(names(parts) %in% c("time", "time2", "event")) || !is_known) {
    fail("Write Surv(time, status) or Surv(entry, exit, status).")
  }
  values <- lapply(parts, value_of, data, env)
  last <- length(values)
  if (identical(type, "mstate") && !is.factor(values[[last]]) && !is_labelled(values[[last]])) {
    values[[last]] <- factor(values[[last]])
  }
  if (last == 3 && inherits(values[[1]], "difftime") && inherits(values[[2]], "difftime")) units(values[[1]]) <- units(values[[2]])
  packed <- lapply(seq_along(parts), function(at) evaluate(parts[[at]], data, env, values[[at]]))
  list(kind = "surv", parts = packed, names = unname(lapply(parts, label_of)))
}

replace_expression <- function(expression, old, new) {
  if (identical(expression, old)) return(new)
  if (is.call(expression)) as.call(lapply(as.list(expression), replace_expression, old, new)) else expression
}

# A dose's basis, as it was fitted, on a fine grid that includes its knots. A result can then stay plain data.
basis_grid <- function(expression, basis, dose, env) {
  fitted <- stats::makepredictcall(basis, replace_expression(expression, expression[[2]], quote(.dose)))
  is_seen <- is.finite(dose) & stats::complete.cases(unclass(basis))
  ends <- range(dose[is_seen])
  knots <- as.double(c(attr(basis, "knots"), attr(basis, "Boundary.knots"), ends))
  # Another imputation's doses may lie beyond these, where splines and polynomials are still defined.
  if (inherits(basis, c("basis", "poly"))) knots <- c(knots, ends + c(-1, 1) * diff(ends))
  knots <- sort(unique(knots))
  doses <- unique(unlist(Map(seq, knots[-length(knots)], knots[-1], length.out = grid_steps + 1)))
  checked <- which(is_seen)[unique(round(seq(1, sum(is_seen), length.out = grid_steps)))]
  values <- tryCatch(suppressWarnings(unclass(eval(fitted, list(.dose = c(dose[checked], doses)), env))), error = identity)
  is_same <- is.matrix(values) && nrow(values) == length(checked) + length(doses) &&
    isTRUE(all.equal(c(values[seq_along(checked), ]), c(unclass(basis)[checked, ]), 1e-9))
  if (!is_same) {
    fail(
      label_of(expression), " cannot be evaluated at new doses. Use bs(), ns() or poly(), or a function of its first ",
      "argument alone that learns nothing from the data or has a makepredictcall() method."
    )
  }
  values <- values[-seq_along(checked), , drop = FALSE]
  is_finite <- rowSums(!is.finite(values)) == 0
  list(doses = doses[is_finite], values = values[is_finite, , drop = FALSE] + 0, knots = knots)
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
  while (is_call_to(right, "(")) right <- right[[2]] # update() writes y ~ (t | x)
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

# The x of a term offset(log(x)).
exposure_in <- function(offsets) {
  if (!length(offsets)) return(NULL)
  inner <- offsets[[1]][[2]]
  if (length(offsets) > 1 || !is_call_to(inner, "log") || length(inner) != 2) {
    fail("The only offset that is read is one term offset(log(x)), where x is the exposure of a count.")
  }
  inner[[2]]
}

written_terms <- function(covariates) {
  attr(stats::terms(stats::as.formula(call("~", covariates)), allowDotAsName = TRUE), "term.labels")
}

hand_over <- function(formula, data, named, has_outcome, columns = named) {
  if (!is.data.frame(data)) fail("data must be a data frame, not a ", class(data)[1], ".", type = "InputError")
  if (!nrow(data)) fail("The data have no rows.", type = "DataError")
  refuse_ruled(data)
  parts <- split_formula(formula, has_outcome)
  others <- setdiff(names(data), c(named, all.vars(parts$outcome), all.vars(parts$treatment)))
  if (!"." %in% all.vars(parts$covariates)) others <- character()
  if (!all(nzchar(as_utf8(others, "The header")))) fail("A column has no name. Name it or drop it, to use '.'.", type = "DataError")
  dot <- Reduce(function(sum, name) call("+", sum, as.name(name)), others, 1)
  covariates <- do.call(substitute, list(parts$covariates, list(. = call("(", dot))))
  terms <- stats::terms(stats::as.formula(call("~", covariates)))
  expressions <- as.list(attr(terms, "variables"))[-1]
  labels <- vapply(expressions, label_of, "")
  membership <- lapply(seq_along(attr(terms, "term.labels")), function(at) labels[attr(terms, "factors")[, at] > 0])
  exposure <- exposure_in(expressions[attr(terms, "offset")])
  unwanted <- setdiff(all.vars(exposure), written_terms(parts$covariates))
  membership <- Filter(function(term) !(length(term) == 1 && term %in% unwanted), membership)
  expressions <- c(expressions[labels %in% unlist(membership)], exposure, parts$treatment, parts$outcome)
  variables <- lapply(expressions, evaluate_variable, data, environment(formula))
  names(variables) <- vapply(expressions, label_of, "")
  dose <- NULL
  if (is.call(parts$treatment) && NCOL(variables[[label_of(parts$treatment)]]$data) > 1) {
    dose <- label_of(parts$treatment[[2]])
    variables[[dose]] <- evaluate(parts$treatment[[2]], data, environment(formula))
    doses <- value_of(parts$treatment[[2]], data, environment(formula))
    if (is.factor(doses) || !is.numeric(unclass(doses)) || NCOL(doses) > 1) fail("The dose ", dose, " must be one column of numbers.")
    basis <- value_of(parts$treatment, data, environment(formula))
    variables[[label_of(parts$treatment)]]$grid <- basis_grid(parts$treatment, basis, as.double(unclass(doses)), environment(formula))
  }
  dotted <- lapply(setdiff(others, all.vars(parts$covariates)), function(name) label_of(as.name(name)))
  list(
    formula = label_of(formula), n_rows = as.double(nrow(data)), outcome = if (has_outcome) label_of(parts$outcome),
    labels = lapply(as.list(data)[nzchar(names(data)) & !duplicated(names(data))], column_label),
    treatment = label_of(parts$treatment), dose = dose, exposure = if (length(exposure)) label_of(exposure),
    terms = lapply(membership, as.list),
    dotted = dotted, variables = variables, columns = pack_columns(data, columns)
  )
}
