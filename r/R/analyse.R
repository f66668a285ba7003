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

check_named <- function(options, convert = TRUE) {
  if (!all(nzchar(names_or_blanks(options)))) fail("Give options by name.", type = "InputError")
  if (convert) options[] <- Map(plain_option, names(options), options)
  options
}

analyse <- function(verb, formula, data, options, call) {
  bridge()
  formula <- as_formula(formula)
  if (!is.null(call[["subset"]])) data <- subset_of(data, call[["subset"]], environment(formula))
  options <- check_named(options)
  data <- unpack_data(data, names(Filter(Negate(is.null), options)))
  options[names(data$options)] <- data$options
  # A result shares its columns with the data, and := would change them in place.
  frames <- lapply(data$frames, function(frame) if (inherits(frame, "data.table")) data.table::copy(frame) else frame)
  # A column with a caliper stays among the covariates that "." stands for.
  named <- named_columns(options, with_calipers = FALSE)
  packed <- lapply(frames, function(frame) hand_over(formula, frame, named, verb != "design", named_columns(options)))
  object <- python("run", verb, as_arrays(packed), plain(options))
  as_result(object, list(verb = verb, packed = packed, options = options), frames, call)
}

# As in lm(), rows where the condition is NA are left out. A survey design is subset as a domain.
subset_of <- function(data, condition, env) {
  if (inherits(data, "mids")) data <- mice::complete(data, "all")
  if (inherits(data, c("imputationList", "svyimputationList"))) data <- c(data[["imputations"]], data[["designs"]])
  if (!is.data.frame(data) && !is_survey(data)) return(if (is.list(data)) lapply(data, subset_of, condition, env) else data)
  frame <- if (is_survey(data)) data$variables else as.data.frame(data)
  rows <- tryCatch(eval(condition, frame, env), error = function(e) refuse("Cannot evaluate subset: ", conditionMessage(e)))
  if (is.null(rows)) return(data)
  is_valid <- if (is.logical(rows)) length(rows) == nrow(frame) else is.numeric(rows) && isTRUE(all(abs(rows) <= nrow(frame)))
  if (!is_valid) refuse("subset must be TRUE or FALSE for each row, or row numbers.")
  if (is.logical(rows)) rows <- which(rows)
  if (is_survey(data)) return(data[rows, ])
  kept <- frame[rows, , drop = FALSE]
  for (at in seq_along(kept)) attr(kept[[at]], "label") <- attr(frame[[at]], "label", exact = TRUE)
  kept
}

as_result <- function(object, job, frames, call = NULL) {
  found <- python("describe", object)
  remember(found$record, job, object)
  stored <- list(format_version = format_version, job = job, record = found$record, text = found$text)
  stored$call <- call
  if (found$kind == "comparison") {
    table <- tables(found)
    return(structure(table, stored = stored, class = c("causalmargin_comparison", class(table))))
  }
  stored <- c(stored, list(frames = frames), tables(found[intersect(names(found), c("diagnostics", "heterogeneity", "members", "glance"))]))
  if (found$kind == "fit") {
    names <- unlist(found$names)
    stored$coefficients <- stats::setNames(as.vector(found$params), names)
    stored$vcov <- matrix(found$cov, length(names), dimnames = list(names, names))
    stored[c("df", "nobs", "measure")] <- list(as.vector(found$df), found$nobs, found$measure)
    stored$few_events <- tables(found$few_events)
  }
  if (length(found$comparisons)) {
    stored$comparisons <- lapply(found$comparisons, lapply, nan_as_na)
    stored$estimand <- found$estimand
    if (length(found$comparisons) == 1) stored <- c(stored, cobalt_elements(stored, 1))
  }
  structure(stored, class = c(unlist(found$classes), paste0("causalmargin_", found$kind), "causalmargin"))
}

entry_point <- function(verb) {
  function(formula, data, method = NULL, overlap = NULL, ..., subset = NULL) {
    analyse(verb, formula, data, list(method = method, overlap = overlap, ...), match.call())
  }
}

att <- entry_point("att")
atc <- entry_point("atc")
ate <- entry_point("ate")
ato <- entry_point("ato")
dose_response <- entry_point("dose_response")

design <- function(formula, data, estimand = "ATT", method = NULL, overlap = NULL, ..., subset = NULL) {
  analyse("design", formula, data, list(estimand = estimand, method = method, overlap = overlap, ...), match.call())
}

compare_methods <- function(formula, data, estimand = "ATT", methods = NULL, overlap = NULL, ..., subset = NULL) {
  analyse("compare_methods", formula, data, list(estimand = estimand, methods = methods, overlap = overlap, ...), match.call())
}

estimate <- function(x, ...) UseMethod("estimate")

estimate.causalmargin_design <- function(x, outcome, ...) {
  options <- check_named(list(...))
  given <- substitute(outcome)
  is_described <- is.character(given) || is_call_to(given, "~") ||
    (is.name(given) && !as.character(given) %in% names(x$frames[[1]]) &&
      inherits(get0(as.character(given), parent.frame()), c("character", "formula")))
  env <- parent.frame()
  packed <- lapply(x$frames, function(frame) {
    hand_over_outcome(if (is_described) outcome else given, frame, named_columns(options), env)
  })
  call <- match.call()
  call[[1]] <- quote(causalmargin::estimate)
  object <- python("estimate", rebuilt(x), as_arrays(packed), plain(options))
  as_result(object, list(verb = "estimate", parent = x$job, outcomes = packed, options = options), x$frames, call)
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
