# Packs one column as lists of strings and doubles. Doubles are the one type whose NA survives both reticulate and
# rpy2. The Python package runs this file, handover.R and sources.R through rpy2, so they need no other part of ours.

exact_integers <- 2^53

is_labelled <- function(x) inherits(x, "haven_labelled")

# SPSS's user-missing codes become NA. The column keeps its class, so that a term sees what lm() would see.
without_user_missing <- function(x) {
  if (!is_labelled(x)) return(x)
  values <- as.vector(unclass(x))
  range <- attr(x, "na_range", exact = TRUE)
  values[values %in% attr(x, "na_values", exact = TRUE)] <- NA
  if (length(range)) values[which(values >= range[1] & values <= range[2])] <- NA
  attributes(values) <- attributes(x)
  values
}

codes_of <- function(x) as.vector(unclass(without_user_missing(x)))

# The labelled codes that occur, in order. A label that is blank or shared gains its code, so that none is merged.
labels_in_use <- function(x) {
  labels <- sort(attr(x, "labels", exact = TRUE))
  labels <- labels[labels %in% codes_of(x)]
  text <- as.character(names(labels))
  is_unclear <- text %in% text[duplicated(text)] | !grepl("[^ ]", text, useBytes = TRUE)
  names(labels)[is_unclear] <- paste0(text, " (", labels, ")")[is_unclear]
  labels
}

as_utf8 <- function(text, name) {
  text <- enc2utf8(as.character(text))
  if (!all(validUTF8(text))) {
    fail(
      iconv(name, "UTF-8", "UTF-8", "byte"), " holds text that is not UTF-8, such as '",
      iconv(text[!validUTF8(text)][1], "UTF-8", "UTF-8", "byte"), "'. Give the file's encoding when you read it, as in ",
      'fileEncoding = "latin1", or use iconv(x, "latin1", "UTF-8").',
      type = "DataError"
    )
  }
  text
}

# A column in which every value has a label is a factor. Codes of 0 and 1 stay numbers, so that 1 is still the event.
pack_labelled <- function(x, name, as_codes) {
  values <- codes_of(x)
  labels <- labels_in_use(x)
  is_categorical <- !as_codes && length(labels) && all(values %in% c(labels, NA)) && !all(labels %in% 0:1)
  packed <- pack(if (is_categorical) factor(match(values, labels), seq_along(labels), names(labels)) else values, name)
  if (is.numeric(values) && length(labels)) {
    packed[c("levels", "codes")] <- list(as.list(as_utf8(names(labels), name)), as.double(labels))
  }
  packed
}

pack_surv <- function(x, name) {
  type <- attr(x, "type")
  if (!type %in% c("right", "counting", "mright", "mcounting")) {
    fail(name, " must be right-censored, not of type ", type, ".")
  }
  parts <- lapply(seq_len(ncol(x)), function(at) unclass(x)[, at])
  states <- attr(x, "states")
  if (length(states)) parts[[ncol(x)]] <- factor(parts[[ncol(x)]], 0:length(states), make.unique(c("censored", states)))
  list(kind = "surv", parts = lapply(parts, pack, name))
}

# Long identifiers become a factor of their digits, since doubles would merge them.
from_integer64 <- function(x) {
  loadNamespace("bit64") # without its methods, the bits are read as doubles
  digits <- as.character(x)
  values <- as.double(digits)
  if (!any(abs(values) >= exact_integers, na.rm = TRUE)) return(values)
  factor(digits, unique(digits[order(values, digits, na.last = NA)]))
}

pack <- function(x, name, as_codes = FALSE) {
  if (is_labelled(x)) return(pack_labelled(x, name, as_codes))
  if (inherits(x, "Surv")) return(pack_surv(x, name))
  unit <- if (inherits(x, "difftime")) units(x) else if (inherits(x, c("Date", "POSIXt"))) "days since 1970-01-01"
  if (inherits(x, "POSIXt")) x <- as.double(as.POSIXct(x)) / 86400
  if (inherits(x, "integer64")) x <- from_integer64(x)
  if (!is.atomic(x) || is.complex(x) || is.raw(x)) fail(name, " holds lists or other objects, not numbers or labels.")
  if (is.character(x) || is.factor(x)) {
    kind <- if (is.character(x)) "text" else if (is.ordered(x)) "ordered" else "factor"
    levels <- if (is.factor(x)) levels(x) else unique(x[!is.na(x)])
    codes <- if (is.factor(x)) as.integer(x) else match(x, levels)
    levels[is.na(levels)] <- "<NA>"
    return(list(kind = kind, data = as.double(codes), levels = as.list(as_utf8(levels, name))))
  }
  data <- as.double(unclass(x))
  if (NCOL(x) > 1) dim(data) <- dim(x)
  c(list(kind = if (is.logical(x)) "logical" else "number", data = data), unit = unit)
}

pack_columns <- function(data, columns) {
  absent <- setdiff(columns, names(data))
  if (length(absent)) no_such_column(absent[1], data)
  sapply(columns, function(name) pack(data[[name]], name), simplify = FALSE)
}

no_such_column <- function(name, data) {
  names <- iconv(enc2utf8(names(data)), "UTF-8", "UTF-8", "byte")
  distances <- utils::adist(name, names, ignore.case = TRUE)
  # read.csv() turns the separators in a header into dots.
  is_part <- vapply(strsplit(names, if (length(names) == 1) "[;,|\t.]" else "[;,|\t]"), is.element, NA, el = name)
  hint <- if (any(is_part)) {
    paste0(
      " It is part of the one name '", substr(names[is_part][1], 1, 60), "', so the file was not split into columns. ",
      "Give its separator when you read it; for semicolons use read.csv2()."
    )
  } else if (length(names) && min(distances) <= 2) {
    paste0(" Did you mean '", names[which.min(distances)], "'?")
  }
  fail("The data have no column '", name, "'.", hint)
}

refuse_ruled <- function(data) {
  is_rule <- function(x) (is.character(x) || is.factor(x)) && grepl("^ *[-=_:]+ *$", x[1], useBytes = TRUE)
  if (length(data) && all(vapply(data, is_rule, NA))) {
    fail(
      "The first row holds only '", data[[1]][1], "', like a rule under the header, so every column is text. ",
      "Drop it and convert the columns, as with type.convert(data[-1, ], as.is = TRUE).",
      type = "DataError"
    )
  }
}

own_row_names <- function(data) if (is.character(attr(data, "row.names"))) row.names(data)

vector_columns <- function(data) names(data)[vapply(data, function(x) is.atomic(x) && NCOL(x) == 1, NA)]

unpack_column <- function(data, kind, levels) {
  switch(kind,
    factor = factor(data, seq_along(levels), levels),
    logical = as.logical(data),
    replace(data, is.nan(data), NA)
  )
}

as_frame <- function(columns, names) list2DF(stats::setNames(columns, names))

join_columns <- function(data, rows, added) {
  data <- as.data.frame(data)[rows, , drop = FALSE]
  clashes <- names(data) %in% names(added)
  names(data)[clashes] <- paste0(names(data)[clashes], "_original")
  data[names(added)] <- added
  data
}
