# Results in the shape that cobalt::bal.tab() reads.

for_cobalt <- function(x, comparison = NULL) {
  if (length(x$members) && is.null(x$heterogeneity)) return(stacked_for_cobalt(x, comparison))
  structure(c(cobalt_elements(x, chosen_comparison(x, comparison)), x["estimand"]), class = "causalmargin_cobalt")
}

stacked_for_cobalt <- function(x, comparison) {
  parts <- lapply(seq_along(x$members), function(at) for_cobalt(member(x, at), comparison))
  stacked <- parts[[1]]
  for (name in intersect(c("treat", "covs", "weights", "s.weights"), names(stacked))) {
    stacked[[name]] <- do.call(if (name == "covs") rbind else c, lapply(parts, `[[`, name))
  }
  stacked$imp <- rep(seq_along(parts), lengths(lapply(parts, `[[`, "treat")))
  stacked
}

bal.tab.causalmargin <- function(x, ..., comparison = NULL) bal.tab.causalmargin_cobalt(for_cobalt(x, comparison), ...)

# cobalt's default method drops the estimand "ATO", and with it the weighted SD, and reads imp only as an argument.
bal.tab.causalmargin_cobalt <- function(x, ...) {
  own <- list(s.d.denom = if (identical(x$estimand, "ATO")) "weighted", imp = x[["imp"]])
  do.call(cobalt::bal.tab, c(list(unclass(x)), utils::modifyList(Filter(Negate(is.null), own), list(...))))
}

# The elements that cobalt::bal.tab() reads, on the comparison's complete rows.
cobalt_elements <- function(x, comparison) {
  job <- history(x$job)
  packed <- job$packed[[if (length(job$packed) > 1) job$members[[length(job$members)]] else 1]]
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
  as_frame <- if (any(vapply(covariates, is.matrix, NA))) function(x) data.frame(x, check.names = FALSE) else list2DF
  sampling <- job$options[["sampling_weights"]]
  Filter(Negate(is.null), list(
    treat = treat, covs = if (length(covariates)) as_frame(covariates),
    weights = on_rows(part$weights), s.weights = if (length(sampling)) column(packed$columns[[sampling]]),
    focal = if (length(arms) > 2 && length(part$focal)) arms[part$focal + 1]
  ))
}

is_second <- function(treat, arms) {
  if (is.logical(treat)) return(treat == (arms[2] == "True"))
  treat == if (as.numeric(arms[2]) > as.numeric(arms[1])) max(treat) else min(treat)
}
