# The entry points. They evaluate the formula, run Python, and store what it found.

named_columns <- function(options, with_calipers = TRUE) {
  own <- options[intersect(names(options), column_options)]
  if (isTRUE(own[["distance"]] %in% c("logit", "probability", "mahalanobis"))) own$distance <- NULL
  calipers <- if (with_calipers) setdiff(names(options[["caliper"]]), "score")
  censoring <- options[["censoring"]]
  if (with_calipers && isTRUE(grepl("^ *~", censoring))) calipers <- c(calipers, setdiff(all.vars(str2lang(censoring)), "."))
  nested <- lapply(Filter(is.list, options[!names_or_blanks(options) %in% mapping_options]), named_columns, with_calipers)
  as.character(unique(unlist(c(Filter(is.character, own), calipers, nested))))
}

names_or_blanks <- function(x) if (is.null(names(x))) character(length(x)) else names(x)

check_named <- function(options) {
  if (!all(nzchar(names_or_blanks(options)))) fail("Give options by name.", type = "InputError")
  options[] <- Map(plain_option, names(options), options)
  options
}

analyse <- function(verb, formula, data, options) {
  bridge()
  formula <- as_formula(formula)
  options <- check_named(options)
  data <- unpack_data(data, names(Filter(Negate(is.null), options)))
  options[names(data$options)] <- data$options
  # A result shares its columns with the data, and := would change them in place.
  frames <- lapply(data$frames, function(frame) if (inherits(frame, "data.table")) data.table::copy(frame) else frame)
  # A column with a caliper stays among the covariates that "." stands for.
  named <- named_columns(options, with_calipers = FALSE)
  packed <- lapply(frames, function(frame) hand_over(formula, frame, named, verb != "design", named_columns(options)))
  as_result(list(format_version = format_version, verb = verb, packed = packed, options = options), frames)
}

as_result <- function(job, frames) {
  found <- python("describe", compute(job))
  stored <- list(format_version = format_version, job = job, text = found$text)
  if (found$kind == "comparison") {
    table <- tables(found)
    return(structure(table, stored = stored, class = c("causalmargin_comparison", "data.frame")))
  }
  stored <- c(stored, list(frames = frames), tables(found[intersect(names(found), c("diagnostics", "heterogeneity", "members", "glance"))]))
  if (found$kind == "fit") {
    names <- unlist(found$names)
    stored$coefficients <- stats::setNames(as.vector(found$params), names)
    stored$vcov <- matrix(found$cov, length(names), dimnames = list(names, names))
    stored[c("df", "nobs", "measure")] <- list(as.vector(found$df), found$nobs, found$measure)
  }
  if (length(found$comparisons)) {
    stored$comparisons <- lapply(found$comparisons, lapply, nan_as_na)
    stored$estimand <- found$estimand
    if (length(found$comparisons) == 1) stored <- c(stored, cobalt_elements(stored, 1))
  }
  structure(stored, class = c(paste0("causalmargin_", found$kind), "causalmargin"))
}

# The elements that cobalt::bal.tab() reads, on the comparison's complete rows.
cobalt_elements <- function(x, comparison) {
  job <- x$job
  while (!is.null(job$parent)) job <- job$parent
  packed <- job$packed[[if (length(job$packed) > 1) x$job$at else 1]]
  part <- x$comparisons[[comparison]]
  rows <- part$rows # NULL when every row is used
  column <- function(variable) {
    values <- variable$data
    if (length(dim(values)) == 1) attr(values, "dim") <- NULL
    if (!is.null(rows)) values <- take_rows(values, rows)
    if (variable$kind %in% c("number", "logical")) return(if (variable$kind == "logical") as.logical(values) else values)
    levels <- as.character(variable$levels)
    droplevels(structure(as.integer(values), levels = levels, class = "factor"))
  }
  on_rows <- function(values) if (is.null(rows)) values else values[rows]
  treat <- column(packed$variables[[if (is.null(packed$dose)) packed$treatment else packed$dose]])
  arms <- as.character(part$arms)
  if (length(arms)) {
    codes <- if (is.factor(treat)) match(levels(treat), arms)[treat] - 1L else as.integer(is_second(treat, arms))
    treat <- if (length(arms) == 2) codes else factor(codes, seq_along(arms) - 1L, arms)
  }
  covariates <- lapply(packed$variables[unique(unlist(packed$terms))], column)
  sampling <- job$options[["sampling_weights"]]
  Filter(Negate(is.null), list(
    treat = treat, covs = if (length(covariates)) data.frame(covariates, check.names = FALSE),
    weights = on_rows(part$weights), s.weights = if (length(sampling)) column(packed$columns[[sampling]]),
    focal = if (length(arms) > 2 && length(part$focal)) arms[part$focal + 1]
  ))
}

is_second <- function(treat, arms) {
  if (is.logical(treat)) return(treat == (arms[2] == "True"))
  treat == if (as.numeric(arms[2]) > as.numeric(arms[1])) max(treat) else min(treat)
}

entry_point <- function(verb) {
  function(formula, data, method = NULL, overlap = NULL, ...) {
    analyse(verb, formula, data, list(method = method, overlap = overlap, ...))
  }
}

att <- entry_point("att")
atc <- entry_point("atc")
ate <- entry_point("ate")
ato <- entry_point("ato")
dose_response <- entry_point("dose_response")

design <- function(formula, data, estimand = "ATT", method = NULL, overlap = NULL, ...) {
  analyse("design", formula, data, list(estimand = estimand, method = method, overlap = overlap, ...))
}

compare_methods <- function(formula, data, estimand = "ATT", methods = NULL, overlap = NULL, ...) {
  analyse("compare_methods", formula, data, list(estimand = estimand, methods = methods, overlap = overlap, ...))
}

estimate <- function(x, ...) UseMethod("estimate")

estimate.causalmargin_design <- function(x, outcome, ...) {
  options <- check_named(list(...))
  rebuilt(x) # warns if a saved design is no longer reproduced
  given <- substitute(outcome)
  is_described <- is.character(given) || is_call_to(given, "~") ||
    (is.name(given) && !as.character(given) %in% names(x$frames[[1]]) &&
      inherits(get0(as.character(given), parent.frame()), c("character", "formula")))
  packed <- hand_over_outcome(if (is_described) outcome else given, x$frames[[1]], named_columns(options), parent.frame())
  as_result(list(verb = "estimate", parent = x$job, outcome = packed, options = options), x$frames)
}

stage <- function(name) {
  function(...) structure(list(stage = name, options = check_named(list(...))), class = "causalmargin_stage")
}

OTCI <- stage("OTCI")
Full <- stage("Full")
GBM <- stage("GBM")
IPW <- stage("IPW")
AIPW <- stage("AIPW")
CBPS <- stage("CBPS")
Ebal <- stage("Ebal")
ARB <- stage("ARB")
DCB <- stage("DCB")
OTW <- stage("OTW")
Energy <- stage("Energy")
SVM <- stage("SVM")
BART <- stage("BART")
CFR <- stage("CFR")
Regression <- stage("Regression")
Given <- stage("Given")
Margin <- stage("Margin")
Crump <- stage("Crump")
Tree <- stage("Tree")
