# Treatments that change over time. R evaluates every formula, with lag() and cumsum() working within a person.

over_time <- function(formula, data, treatment, censoring = NULL, id = NULL, period = NULL, ...) {
  bridge()
  options <- check_named(list(id = id, period = if (inherits(period, "formula")) all.vars(period) else period, ...))
  data <- unpack_data(data, names(Filter(Negate(is.null), options)))
  if (data$is_imputed) fail("over_time() takes one data set, not several imputed ones.", type = "UnsupportedError")
  options[names(data$options)] <- data$options
  frame <- data$frames[[1]]
  if (!is.data.frame(frame)) refuse("data must be a data frame, not a ", class(frame)[1], ".")
  formula <- two_sided(formula, "The formula", "outcome ~ treatment history")
  if (is_call_to(formula[[3]], "|")) {
    fail(label_of(formula), " is the marginal structural model, which takes no bar. Confounders go in treatment =.")
  }
  named <- as.character(unlist(options[c("id", "period", design_options)]))
  history <- history_functions(formula, frame, options)
  packed <- list(
    structural = hand_over_within(formula, frame, named, history),
    treatment = lapply(as_formula_list(treatment), hand_over_weights, "treatment =", frame, history),
    censoring = lapply(as_formula_list(censoring), hand_over_weights, "censoring =", frame, history)
  )
  object <- python("over_time", as_arrays(packed), plain(options))
  as_result(object, list(verb = "over_time"), list(), match.call())
}

as_formula_list <- function(value) if (inherits(value, "formula")) list(value) else unname(as.list(value))

two_sided <- function(formula, name, shape) {
  if (is.character(formula) && length(formula) == 1) formula <- stats::as.formula(formula, globalenv())
  if (!inherits(formula, "formula") || length(formula) != 3) fail(name, " must read ", shape, ".")
  if ("." %in% all.vars(formula)) {
    fail("Write out the terms of ", label_of(formula), ": '.' would take in columns from later in time.")
  }
  formula
}

hand_over_weights <- function(formula, name, data, history) {
  if (is.null(formula) && name == "censoring =") return(NULL)
  formula <- numerator <- denominator <- two_sided(formula, name, "indicator ~ stabilising terms | confounders")
  has_bar <- is_call_to(formula[[3]], "|")
  if (has_bar) {
    numerator[[3]] <- formula[[3]][[2]]
    denominator[[3]] <- call("+", formula[[3]][[2]], call("(", formula[[3]][[3]]))
  }
  list(
    text = label_of(formula), denominator = hand_over_within(denominator, data, character(), history),
    numerator = if (has_bar) hand_over_within(numerator, data, character(), history)
  )
}

hand_over_within <- function(formula, data, named, history) {
  within <- stats::as.formula(
    call("~", without_namespaces(formula[[2]]), without_namespaces(formula[[3]])),
    list2env(history, parent = environment(formula))
  )
  if ("offset" %in% all.names(within)) fail("over_time() takes no offset.")
  hand_over(within, data, character(), FALSE, union(named, intersect(all.vars(formula), names(data))))
}

# dplyr::lag() would run across people.
without_namespaces <- function(expression) {
  if (!is.call(expression)) return(expression)
  if (is_call_to(expression, c("lag", "cumsum"))) expression[[1]] <- as.name(sub(".*::", "", deparse1(expression[[1]])))
  for (at in seq_along(expression)[-1]) if (is.call(expression[[at]])) expression[[at]] <- without_namespaces(expression[[at]])
  expression
}

# Python checks the periods, and names the person where they are wrong.
history_functions <- function(formula, data, options) {
  is_survival <- is_call_to(formula[[2]], "Surv") && length(formula[[2]]) >= 4
  if (is.null(options$id) || !(is_survival || length(options$period))) {
    unordered <- function(...) stop("it needs person-period rows, with id = and either period = or Surv(start, stop, event)")
    return(list(lag = unordered, cumsum = unordered))
  }
  keys <- lapply(pack_columns(data, c(options$id, options$period)), `[[`, "data")
  if (is_survival) keys[[2]] <- evaluate_variable(formula[[2]], data, environment(formula))$parts[[1]]$data
  sorted <- order(keys[[1]], keys[[2]])
  earlier <- seq_along(sorted) - match(keys[[1]][sorted], keys[[1]][sorted]) # how many rows the person has before each
  checked <- function(x) if (NCOL(x) == 1 && length(x) == length(sorted)) x else stop("it takes one whole column")
  list(
    lag = function(x, n = 1) {
      if (!isTRUE(n >= 1 && n == round(n))) stop("n must be a whole number of at least 1")
      if (is.character(checked(x))) x <- factor(x)
      if (is.factor(x)) x <- factor(x, c(levels(x), "(none)"), ordered = FALSE)
      lagged <- x
      lagged[sorted] <- x[sorted][pmax(seq_along(sorted) - n, 1)]
      replace(lagged, sorted[earlier < n], if (is.factor(x)) "(none)" else FALSE)
    },
    cumsum = function(x) {
      if (is.factor(checked(x)) || is.character(x)) stop("it needs numbers. For labels write as in cumsum(x == \"yes\")")
      sums <- as.double(x)
      for (at in split(seq_along(sorted), earlier)[-1]) sums[sorted[at]] <- sums[sorted[at]] + sums[sorted[at - 1]]
      sums
    }
  )
}

strategies <- function(x, strategies = NULL, time = NULL, ...) {
  if (!inherits(x, "causalmargin_structural")) refuse("x must be a result of over_time().")
  options <- c(list(strategies = as_rules(strategies), time = time), check_named(list(...)))
  as_result(python("strategies", rebuilt(x), plain(options)), list(verb = "strategies"), list(), match.call())
}

followers <- function(x, strategies = NULL) ask(x, "followers", list(strategies = as_rules(strategies)))
by_period <- function(x) ask(x, "by_period", list())
weight_parts <- function(x) ask(x, "weight_parts", list())

weights.causalmargin_over_time <- function(object, ...) weight_parts(object)$weights

formula.causalmargin_over_time <- function(x, env = parent.frame(), ...) stats::as.formula(x$diagnostics$formula, env)

update.causalmargin_over_time <- function(object, formula., ..., evaluate = TRUE) {
  if (!missing(formula.)) {
    if (!inherits(object, "causalmargin_structural")) refuse("Strategies have no formula. Update the result of over_time().")
    if (!is.null(object[["call"]])) object$call$formula <- stats::update(stats::formula(object, parent.frame()), formula.)
  }
  call <- eval.parent(as.call(c(update.causalmargin, list(object), match.call(expand.dots = FALSE)$..., evaluate = FALSE)))
  if (evaluate) eval.parent(call) else call
}

augment.causalmargin_over_time <- function(x, ...) {
  fail("A result over time does not keep the data frame. Add weights(x) to it, row for row.", type = "UnsupportedError")
}

as_rules <- function(strategies) {
  if (is.null(strategies)) return(NULL)
  if (inherits(strategies, "formula") || anyDuplicated(names(strategies)) || !all(nzchar(names_or_blanks(strategies)))) {
    refuse("Give each strategy a name of its own, as in list(never = 0, always = 1, low = ~ l < 0).")
  }
  lapply(as.list(strategies), as_rule)
}

as_rule <- function(rule) {
  if (is.list(rule)) return(lapply(unname(rule), as_rule))
  if (!inherits(rule, "formula")) return(rule)
  if (length(rule) != 2) fail("A rule has no left side. Write as in ~ l < 0.")
  label_of(rule[[2]])
}
