# Tables and exports that Python computes on request.

request <- function(name) function(x, ...) tables(python("ask", rebuilt(x), name, plain(check_named(list(...)))))

balance <- request("balance")
table_one <- request("table_one")
arm_means <- request("means")
survival_table <- request("survival")
logrank <- request("logrank")
proportional_hazards <- request("proportional_hazards")
dose_curve <- request("curve")
dose_contrast <- request("contrast")
sensitivity <- request("sensitivity")
relaxed_overlap <- request("relaxed_overlap")
one_arm_regions <- request("one_arm_regions")
overlap_rules <- request("rules")
margin_sizes <- request("margin_sizes")
transport_plan <- request("transport_plan")

report <- function(x, path, ...) invisible(request("report")(x, path = path.expand(path), ...))

matched_data <- function(x, comparison = NULL, all_rows = FALSE) {
  added <- python("added_columns", rebuilt(x), chosen_comparison(x, comparison), all_rows)
  join_columns(x$frames[[1]], as.vector(added$rows), tables(added))
}

for_cobalt <- function(x, comparison = NULL) {
  structure(c(cobalt_elements(x, chosen_comparison(x, comparison)), x["estimand"]), class = "causalmargin_cobalt")
}

member <- function(x, which) {
  at <- if (is.character(which)) match(which, x$members) else which
  if (!isTRUE(at %in% seq_along(x$members))) fail("which must be one of: ", toString(x$members), ".", type = "InputError")
  rebuilt(x) # warns if saved fits are no longer reproduced
  is_imputation <- is.null(x$heterogeneity)
  as_result(list(verb = "member", parent = x$job, at = at), if (is_imputation) x$frames[at] else x$frames)
}
