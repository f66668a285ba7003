# What a user gives as data and options: imputations and survey designs, formulas and named vectors.

column_options <- c(
  "sampling_weights", "cluster", "survey_strata", "strata", "by", "id", "exposure", "exact", "weights", "sets", "scores",
  "distance"
)
design_options <- c("sampling_weights", "cluster", "survey_strata")

# Elsewhere names mean nothing: time = quantile(x, 0.5) has one.
mapping_options <- c("caliper", "bins", "labels", "time_unit")

# The column that numbers stacked imputations in mice, Stata, SAS and SPSS, with the others that each adds.
stacking_columns <- list(.imp = ".id", `_mi_m` = c("_mi_id", "_mi_miss"), `_Imputation_` = NULL, Imputation_ = NULL)

refuse <- function(...) fail(..., type = "InputError")

# A one-sided formula becomes its columns' names, and a named vector a list, whose names reach Python.
plain_option <- function(name, value) {
  if (inherits(value, "formula")) {
    if (!name %in% column_options) return(label_of(value))
    if (length(value) != 2 || !all(setdiff(all.names(value), all.vars(value)) %in% c("~", "+"))) {
      refuse(name, " takes columns, as in ~ a + b, not ", label_of(value), ". Add it to the data first.")
    }
    return(all.vars(value))
  }
  if (!name %in% mapping_options || is.null(names(value))) return(value)
  if (name == "caliper") names(value)[!nzchar(names(value))] <- "score"
  if (anyDuplicated(names(value)) || !all(nzchar(names(value)))) refuse("Each entry of ", name, " needs a name of its own.")
  as.list(value)
}

# Returns the frames, the options that a survey design implies, and whether the frames are imputations.
unpack_data <- function(data, given) {
  if (inherits(data, "mids")) data <- mice::complete(data, "all")
  if (inherits(data, "imputationList")) data <- data$imputations
  if (inherits(data, "svyimputationList")) data <- data$designs
  if (is.data.frame(data)) data <- unstacked(data)
  is_imputed <- is.list(data) && !is.data.frame(data) && !is_survey(data)
  parts <- lapply(if (is_imputed) unname(data) else list(data), function(part) {
    if (is_survey(part)) unpack_survey(part, given) else list(frame = part)
  })
  implied <- unique(lapply(parts, `[[`, "options"))
  if (length(implied) > 1) refuse("The imputed data sets must share one survey design.")
  if (is_imputed && length(parts) < 2) refuse("A list of imputed data sets needs at least two.")
  list(frames = lapply(parts, `[[`, "frame"), options = implied[[1]], is_imputed = is_imputed)
}

# Imputation 0 is the data before imputation, and is left out.
unstacked <- function(data) {
  name <- intersect(names(stacking_columns), names(data))[1]
  if (is.na(name)) return(data)
  numbers <- if (is_labelled(data[[name]])) codes_of(data[[name]]) else data[[name]]
  if (anyNA(numbers)) fail(name, " numbers the imputations, but is missing in ", sum(is.na(numbers)), " rows.", type = "DataError")
  if (length(unique(numbers)) < 2) return(data)
  parts <- split(as.data.frame(data)[!names(data) %in% c(name, stacking_columns[[name]])], numbers, drop = TRUE)
  is_original <- names(parts) %in% c("0", "Original data")
  if (name == "_mi_m" && any(vapply(parts, nrow, 0) < sum(numbers == 0))) {
    fail("The imputations in _mi_m hold only some rows, as in Stata's mlong style. Use mi convert flong.", type = "DataError")
  }
  parts[!is_original]
}

is_survey <- function(data) inherits(data, c("survey.design", "svyrep.design"))

check_survey <- function(design, given) {
  unsupported <- c(
    "replicate weights" = inherits(design, "svyrep.design"),
    "two phases" = inherits(design, c("twophase", "twophase2", "multiphase")),
    "its data in a database" = inherits(design, "DBIsvydesign"),
    "sampling in proportion to size (pps)" = inherits(design, "pps") || isTRUE(design[["pps"]]),
    "calibrated, raked or post-stratified weights" = !is.null(design[["postStrata"]]),
    "a finite population correction (fpc)" = is.list(design[["fpc"]]) && !is.null(design$fpc$popsize),
    "a class that svydesign() does not make" = !inherits(design, "survey.design2")
  )
  if (any(unsupported)) {
    refuse(
      "A survey design with ", names(which(unsupported))[1], " is not supported. Give a svydesign() of ids, strata and ",
      "weights alone; its standard errors treat the weights as fixed and the units as drawn with replacement."
    )
  }
  if (length(clash <- intersect(given, design_options))) {
    refuse(clash[1], " comes from the survey design. Leave the option out, or give a data frame.")
  }
}

unpack_survey <- function(design, given) {
  check_survey(design, given)
  frame <- as.data.frame(design$variables)
  strata <- design$strata[[1]]
  units <- design$cluster[[1]]
  sizes <- design$fpc$sampsize[, 1]
  grouping <- function(x) match(x, x)
  options <- list()
  # The user's own column serves where it still says the same, so that it is named in the output and left out of ".".
  add <- function(option, values, own, is_same) {
    name <- Find(function(name) name %in% names(frame) && isTRUE(is_same(frame[[name]])), own)
    if (is.null(name)) frame[[name <- paste0(".", option)]] <<- values
    options[[option]] <<- name
  }
  weights <- unname(1 / design$prob)
  add("sampling_weights", weights, names(design$allprob), function(x) all.equal(as.vector(unclass(x)), weights, 1e-12))
  if (design$has.strata) {
    add("survey_strata", grouping(strata), names(design$strata)[1], function(x) identical(grouping(x), grouping(strata)))
  }
  if (anyDuplicated(units)) {
    add("cluster", grouping(units), names(design$cluster)[1], function(x) {
      identical(grouping(paste(grouping(strata), grouping(x))), grouping(units))
    })
  }
  if (design$has.strata) frame <- with_absent_units(frame, options, grouping(strata), units, sizes)
  list(frame = frame, options = options)
}

# subset() drops rows, but a unit with no row left still counts in its stratum's variance. Each returns as a last row
# of weight zero.
with_absent_units <- function(frame, options, strata, units, sizes) {
  first <- unique(strata)
  rows <- rep(first, sizes[first] - tabulate(strata[!duplicated(units)], length(strata))[first])
  if (!length(rows)) return(frame)
  added <- nrow(frame) + seq_along(rows)
  frame <- frame[c(seq_len(nrow(frame)), rows), , drop = FALSE]
  frame[[options$sampling_weights]] <- replace(as.vector(unclass(frame[[options$sampling_weights]])), added, 0)
  if (length(options$cluster)) frame[[options$cluster]] <- c(match(units, units), added)
  frame
}
