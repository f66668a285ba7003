# The usual generics. Those that print or give figures read the stored list alone, and so work without Python.

print.causalmargin <- function(x, ...) {
  cat(x$text, "\n", sep = "")
  invisible(x)
}

summary.causalmargin <- function(object, format = c("text", "markdown", "html", "latex"), ...) {
  format <- match.arg(format)
  text <- if (format == "text") object$text else python("render", rebuilt(object), format)
  coefficients <- if (inherits(object, "causalmargin_fit")) tidy(object, conf.int = TRUE)
  structure(list(text = text, coefficients = coefficients), class = "summary.causalmargin")
}

print.summary.causalmargin <- print.causalmargin

coef.causalmargin_fit <- function(object, ...) object$coefficients

vcov.causalmargin_fit <- function(object, ...) object$vcov

nobs.causalmargin_fit <- function(object, ...) object$nobs

confint.causalmargin_fit <- function(object, parm, level = 0.95, ...) {
  if (!isTRUE(level > 0 && level < 1)) fail("level must be between 0 and 1.", type = "InputError")
  tails <- c(1 - level, 1 + level) / 2
  reach <- stats::qt(tails[2], object$df) * sqrt(diag(object$vcov))
  limits <- cbind(object$coefficients - reach, object$coefficients + reach)
  if (!is.null(object$few_events)) { # their limits are binomial ones
    limits[] <- if (level == 0.95) object$few_events$limits else python("limits", rebuilt(object), 1 - level)
  }
  colnames(limits) <- paste(format(100 * tails, trim = TRUE), "%")
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

tidy.causalmargin_fit <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...) {
  if (exponentiate && !grepl("ratio", x$measure)) fail("exponentiate is for ratios.", type = "InputError")
  scale <- if (exponentiate) exp else identity
  estimate <- unname(x$coefficients)
  error <- unname(sqrt(diag(x$vcov)))
  table <- tibble::tibble(
    term = names(x$coefficients), estimate = scale(estimate), std.error = error,
    statistic = x$coefficients[term] / error, p.value = 2 * stats::pt(-abs(statistic), x$df)
  )
  if (!is.null(x$few_events)) table$p.value <- x$few_events$p_values
  if (conf.int) table[c("conf.low", "conf.high")] <- as.data.frame(scale(stats::confint(x, level = conf.level)))
  table[] <- lapply(table, unname)
  table
}

utils::globalVariables(c("term", "statistic"))

glance.causalmargin_fit <- function(x, ...) {
  tibble::as_tibble(stats::setNames(x$glance, gsub("_", ".", names(x$glance))))
}

augment.causalmargin <- function(x, comparison = NULL, ...) {
  added <- tables(python("added_columns", rebuilt(x), chosen_comparison(x, comparison), TRUE))
  names(added) <- paste0(".", names(added))
  tibble::as_tibble(join_columns(x$frames[[1]], seq_len(nrow(added)), added))
}

formula.causalmargin <- function(x, env = parent.frame(), ...) {
  call <- history(x$job)
  formula <- stats::as.formula(call$packed[[1]]$formula, env)
  if (is.null(call[["outcomes"]])) return(formula)
  stats::as.formula(call("~", str2lang(call$outcomes[[1]]$name), call("|", formula[[2]], formula[[3]])), env)
}

update.causalmargin <- function(object, formula., ..., evaluate = TRUE) {
  call <- object[["call"]]
  if (is.null(call)) {
    fail("This result does not hold its call, as it was loaded, taken by member() or made by an earlier release.", type = "InputError")
  }
  if (!missing(formula.)) {
    if (object$job$verb == "estimate") fail("Update the design's formula, or give another outcome =.", type = "InputError")
    call$formula <- updated_formula(stats::formula(object), stats::as.formula(formula.), object$job)
  }
  changes <- check_named(match.call(expand.dots = FALSE)$..., convert = FALSE)
  for (name in names(changes)) if (!is.null(changes[[name]]) || name %in% names(call)) call[[name]] <- changes[[name]]
  if (evaluate) eval(call, parent.frame()) else call
}

# A dot stands for the old outcome, treatment or covariates. Without a bar, the right side is the covariates.
updated_formula <- function(old, new, job) {
  filled <- function(new, old) do.call(substitute, list(new, list(. = old)))
  parts <- split_formula(old, job$verb != "design")
  right <- new[[length(new)]]
  covariates <- if (is_call_to(right, "|")) right[[3]] else right
  if ("." %in% all.vars(parts$covariates)) {
    terms <- vapply(job$packed[[1]]$terms, paste, "", collapse = ":")
    parts$covariates <- str2lang(paste(c("1", terms), collapse = " + "))
  }
  left <- if (length(new) == 3) filled(new[[2]], old[[2]]) else old[[2]]
  covariates <- stats::update.formula(call("~", parts$covariates), call("~", covariates))[[2]]
  if (job$verb == "design") return(call("~", left, covariates))
  call("~", left, call("|", if (is_call_to(right, "|")) filled(right[[2]], parts$treatment) else parts$treatment, covariates))
}

chosen_comparison <- function(x, comparison) {
  names <- names(x$comparisons)
  if (!length(names)) fail("Take one of the fits first, with member().", type = "InputError")
  if (is.null(comparison) && length(names) == 1) comparison <- names
  if (!isTRUE(comparison %in% names)) {
    fail("Each comparison has its own rows and weights. Give comparison = one of: ", toString(names), ".", type = "InputError")
  }
  comparison
}

weights.causalmargin <- function(object, comparison = NULL, ...) {
  object$comparisons[[chosen_comparison(object, comparison)]]$weights
}
