# The usual generics. All but plot() read the stored list alone, and so work without Python.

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
  tails <- c(1 - level, 1 + level) / 2
  reach <- stats::qt(tails[2], object$df) * sqrt(diag(object$vcov))
  limits <- cbind(object$coefficients - reach, object$coefficients + reach)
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
  if (conf.int) table[c("conf.low", "conf.high")] <- as.data.frame(scale(stats::confint(x, level = conf.level)))
  table[] <- lapply(table, unname)
  table
}

utils::globalVariables(c("term", "statistic"))

glance.causalmargin_fit <- function(x, ...) {
  tibble::as_tibble(stats::setNames(x$glance, gsub("_", ".", names(x$glance))))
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

plot.causalmargin <- function(x, kind = NULL, ...) {
  show_plot(rebuilt(x), list(kind = kind, ...))
  invisible(x)
}

plot.causalmargin_comparison <- function(x, ...) {
  show_plot(rebuilt(c(attr(x, "stored"), list(estimates = x$estimate))), list(...))
  invisible(x)
}

show_plot <- function(object, options) {
  colours <- python("draw", object, plain(check_named(options)), grDevices::dev.size("in"))
  grid::grid.newpage()
  grid::grid.raster(structure(colours, dim = rev(dim(colours)), class = "nativeRaster"))
}
