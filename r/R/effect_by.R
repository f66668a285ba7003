# How a fit's effect varies with chosen covariates.

effect_by <- function(x, terms, comparison = NULL) {
  if (inherits(terms, "formula") && length(terms) == 2) terms <- label_of(terms[[2]])
  if (!is.character(terms) || length(terms) != 1) refuse("Give terms as a one-sided formula, such as ~ age + sex.")
  found <- python("effect_by", rebuilt(x), terms, comparison)
  structure(c(tables(found$tables), found[c("text", "charts")]), class = "causalmargin_effect_by")
}

print.causalmargin_effect_by <- function(x, ...) print.causalmargin(x)

plot.causalmargin_effect_by <- function(x, covariate = names(x$charts)[1], ...) {
  if (!isTRUE(covariate %in% names(x$charts))) refuse("covariate must be one of: ", toString(names(x$charts)), ".")
  as_ggplot(x$charts[[covariate]])
}
