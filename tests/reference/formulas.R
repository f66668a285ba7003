# Generates terms and formulas at random, and stores what R makes of them. Run from this folder: Rscript formulas.R
library(splines)
set.seed(20)
n <- 24
data <- data.frame(
  k = c(0, 5, 10, sample(0:10, n - 3, TRUE)), x = round(rnorm(n), 2), h = c(0.35, 0.15, 2.5, 0.125, round(runif(n - 4, 0.1, 9), 2)),
  m = replace(sample(1:4, n, TRUE), c(2, 7), NA), g = sample(rep(c("a", "b", "c"), n / 3)), flag = rep(c(TRUE, FALSE), n / 2)
)
data$f <- factor(sample(rep(c("low", "mid", "high"), n / 3)), c("low", "mid", "high"))

pick <- function(...) ...elt(sample(...length(), 1)) # evaluates only the choice
maybe <- function(value) if (runif(1) < 0.5) value

# Each argument goes by name, or by position while none has been skipped or named.
call_of <- function(name, ...) {
  arguments <- list(...)
  is_given <- !vapply(arguments, is.null, NA)
  by_position <- cumprod(is_given & c(TRUE, runif(length(arguments) - 1) < 0.6)) == 1
  text <- ifelse(by_position, arguments, paste(names(arguments), "=", arguments))[is_given]
  paste0(name, "(", toString(unlist(text)), ")")
}
yes_no <- function() pick("TRUE", "FALSE", "T", "F")
column <- function() pick("k", "x", "h")
constant <- function() pick("1", "2", "3", "0.5", "10", "-1", "2L", "1e-1")
number <- function(depth = 2) {
  if (!depth) return(pick(column(), column(), "m"))
  inner <- function() number(sample(depth, 1) - 1)
  pick(
    paste(inner(), pick("+", "-", "*", "/"), pick(inner(), constant())), paste0("(", inner(), ")", pick("^", "**"), pick(2, 3, -1)),
    paste0("-", inner()), paste(inner(), pick("%%", "%/%"), pick(2, 3, -2, 0.5)),
    call_of(pick("abs", "floor", "ceiling", "sign", "sin", "cos", "as.integer", "as.numeric"), x = inner()),
    call_of(pick("sqrt", "log1p", "exp", "log2", "log10", "expm1"), x = "h"), call_of("log", x = "h", base = maybe(pick(2, 10, 3))),
    call_of("round", x = pick(inner(), "h"), digits = maybe(pick(0, 1, 2, -1))),
    paste0(pick("pmin", "pmax"), "(", inner(), ", ", pick(inner(), constant()), maybe(", na.rm = TRUE"), ")"),
    call_of("ifelse", test = truth(depth - 1), yes = inner(), no = pick(inner(), constant(), "NA")),
    paste(inner(), "-", summary_of()), call_of("as.numeric", x = pick("f", categories()))
  )
}
summary_of <- function() pick(
  call_of(pick("median", "sd"), x = column(), na.rm = maybe("TRUE")), call_of("mean", x = column(), trim = maybe(0.1)),
  paste0(pick("min", "max"), "(", column(), maybe(paste(",", pick(constant(), column()))), ")"), "mean(m, na.rm = TRUE)",
  call_of("quantile", x = column(), probs = pick(0.1, 0.5, 0.75), na.rm = maybe("TRUE"), type = if (runif(1) < 0.2) 6)
)
truth <- function(depth = 2) {
  comparison <- function() paste(number(min(depth, 1)), pick("<", "<=", ">", ">=", "==", "!="), pick(constant(), column()))
  if (!depth) return(pick(comparison(), "flag", "g == 'a'", "f != \"mid\"", "is.na(m)"))
  pick(
    comparison(), paste(truth(depth - 1), pick("&", "|"), truth(depth - 1)), paste0("!", truth(depth - 1)),
    paste("k %in%", pick("c(1, 5)", "2:6", "6:2", "0.5:4 * 2", "-1:3", "(0.5:4 * 2)")), "g %in% c('a', 'c')", "m %in% c(1, NA)",
    paste("ordered(k)", pick("<", ">="), 5)
  )
}
bins <- function() {
  breaks <- pick("c(0, 5, 10)", "c(10, 0, 5)", "c(-Inf, 2.5, Inf)", "2", "quantile(h, c(0, 0.5, 1))")
  call_of(
    "cut", x = pick("k", "h"), breaks = breaks, labels = pick(NULL, "FALSE", "c('lo', 'hi')", "2:1"),
    include.lowest = pick(NULL, yes_no(), yes_no()), right = maybe(yes_no()), dig.lab = maybe(2), ordered_result = maybe(yes_no())
  )
}
categories <- function() pick(
  bins(), bins(), call_of("factor", x = "g", levels = maybe("c('c', 'a', 'b')"), labels = maybe(pick("c('u', 'v', 'u')", "'L'", "3:1"))),
  call_of("factor", x = "m", levels = maybe(pick("4:1", "c(1, 3)")), labels = NULL, exclude = maybe(3), ordered = maybe(yes_no())),
  call_of("relevel", x = pick("factor(m)", "factor(k)", "f"), ref = pick(0, 1, 2, 3, "'mid'", "'3'")),
  call_of(pick("as.factor", "ordered", "as.character"), x = pick("k", "g", "f", "h")),
  call_of("ifelse", test = truth(0), yes = "'z'", no = pick("g", "'w'", "f", "as.character(f)"))
)
basis <- function() pick(
  call_of("bs", x = "h", df = maybe(pick(4, 5)), knots = maybe(pick(3, "c(5, 2)")), degree = maybe(pick(1, 2, 3)),
          intercept = maybe(pick("FALSE", "FALSE", "TRUE")), Boundary.knots = maybe(pick("c(0, 10)", "c(1, 7)"))),
  call_of("ns", x = "h", df = maybe(pick(2, 3)), knots = maybe(pick(3, "c(5, 2)")), intercept = maybe("FALSE"),
          Boundary.knots = maybe(pick("c(0, 10)", "c(1, 7)"))),
  call_of("poly", x = column(), degree = pick(1, 2, 3), coefs = NULL, raw = maybe(yes_no())),
  call_of("scale", x = column(), center = maybe(pick(yes_no(), 2)), scale = maybe(pick(yes_no(), 2)))
)
algebra <- function(depth = 3) {
  if (!depth) return(pick("k", "x", "h", "g", "f", "log(h)"))
  inner <- function() algebra(sample(depth, 1) - 1)
  pick(
    paste(algebra(depth - 1), pick("+", "+", "-", "*", ":", "/", "%in%"), inner()), paste(inner(), pick("*", ":"), algebra(depth - 1)),
    paste0("(", inner(), " + ", algebra(depth - 1), ")", maybe(pick("^2", "^3"))), paste(algebra(depth - 1), pick("- 1", "+ 0", "+ x", "- x:k"))
  )
}

term_case <- function(term) {
  value <- tryCatch(suppressWarnings(eval(str2lang(term), data)), error = function(e) NULL)
  if (is.null(value)) return(list(term = term, error = TRUE))
  if (is.character(value)) value <- factor(value)
  if (is.factor(value)) return(list(term = term, levels = I(levels(value)), values = as.integer(value), ordered = is.ordered(value)))
  list(term = term, values = as.double(value), logical = is.logical(value))
}
algebra_case <- function(text) {
  terms <- tryCatch(I(labels(terms(as.formula(paste("~", text))))), error = function(e) NULL)
  list(formula = text, terms = terms)
}
known <- c(
  "cut(k, c(0, 5, 10), right=FALSE, include.lowest=TRUE)", "cut(k, c(0, 5, 10), c('a', 'b'), TRUE)", "cut(k, 3, labels=FALSE)",
  "relevel(factor(k), ref=0)", "round(h, 1)", "round(h, 2)", "floor(log(1000 + 0 * k, 10))", "exp(x, k)"
)
terms <- unique(c(known, replicate(220, number()), replicate(90, truth()), replicate(150, categories()), replicate(60, basis())))
formulas <- unique(c("k*x %in% g", "(k + x)/g", "log( h ) + x - log(h)", replicate(250, algebra())))
json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(12), na = "string", null = "null", dataframe = "columns")
lines <- function(cases) paste(vapply(cases, json, ""), collapse = ",\n")
cat(
  sprintf('{"made_with": "%s",\n"data": %s,\n"terms": [\n%s\n],\n"formulas": [\n%s\n]}\n', R.version.string, json(data),
          lines(lapply(terms, term_case)), lines(lapply(formulas, algebra_case))),
  file = "formulas.json"
)
