set.seed(1)
d <- data.frame(age = round(rnorm(300, 55, 10)), site = rep(1:30, 10), w = runif(300, 1, 3), mg = sample(c(0, 5, 20, 80), 300, TRUE))
d <- transform(d, t = rbinom(300, 1, plogis((age - 55) / 20)), time = ceiling(rexp(300, 0.05)), cause = sample(0:2, 300, TRUE), region = site %% 3)
d$y <- d$t + d$age / 10 + d$mg / 10 + rnorm(300)

result <- function(formula, data, ..., verb = att, method = "ipw") {
  fit <- quietly(verb(formula, data, method, ...))
  unname(c(coef(fit), sqrt(diag(vcov(fit)))))
}

test_that("a labelled column has its codes inside terms, and its identity from them", {
  read <- d
  read$mg <- haven::labelled(d$mg, c(none = 0, low = 5, mid = 20, high = 80))
  read$cause <- haven::labelled(d$cause, c(alive = 0, cancer = 1, other = 2))
  read$site <- haven::labelled(d$site, setNames(1:30, rep(letters[1:10], 3)))
  formula <- Surv(time, cause == 1) ~ t | as.numeric(mg) + I(mg > 5)
  expect_equal(result(formula, read, cluster = "site"), result(formula, d, cluster = "site"))
  expect_equal(result(Surv(time, cause == "cancer") ~ t | mg, read), result(Surv(time, cause == 1) ~ t | factor(mg), d))
  expect_equal(result(y ~ mg | age, read, verb = dose_response), result(y ~ mg | age, d, verb = dose_response))
  expect_error(att(y ~ t | I(mg == "lo"), read), "not among the labels of mg")
  for (cause in list(1, "cancer")) {
    expect_equal(result(Surv(time, cause) ~ t | age, read, cause = cause), result(Surv(time, cause) ~ t | age, d, cause = 1))
  }
})

test_that("missing codes are named", {
  warned <- function(formula, data) paste(capture_warnings(att(formula, data, "ipw")), collapse = " ")
  d$score <- haven::labelled(c(-9, round(rnorm(299, 20, 10)) + 0.5), c(Missing = -9))
  expect_match(warned(y ~ t | score, d), "score is -9 ('Missing') in 1 of", fixed = TRUE)
  d$age[1] <- 999
  expect_match(warned(y ~ t | log(age), d), "age is 999")
})

test_that("long identifiers stay distinct", {
  long <- transform(d, site = bit64::as.integer64("10000000000000000") + site)
  expect_equal(result(y ~ t | age, long, cluster = ~site), result(y ~ t | age, d, cluster = "site"))
})

test_that("durations keep their unit, and factors can be a status", {
  d$weeks <- as.difftime(d$time, units = "weeks")
  d$state <- factor(d$cause, 0:2, c("censored", "cancer", "other"))
  d$both <- Surv(d$time, d$state)
  fit <- quietly(att(Surv(weeks, cause > 0) ~ t, d, "unadjusted", measure = "survival", time = c(half = 26)))
  expect_equal(coef(fit)[[1]], diff(summary(survfit(Surv(time, cause > 0) ~ t, d), times = 26)$surv))
  expect_output(print(fit), "time in weeks")
  expected <- result(Surv(time, cause) ~ t | age, d, cause = 1)
  expect_equal(result(both ~ t | age, d, cause = "cancer"), expected)
  expect_equal(result(Surv(time, cause, type = "mstate") ~ t | age, d, cause = 1), expected)
})

test_that("a dose's basis is evaluated at new doses", {
  d$mg[1:20] <- c(NA, rep(40, 19))
  at <- c(2.5, 12, 61)
  bent <- function(x) cbind(x, pmax(x - 20, 0))
  for (basis in c("splines::bs(mg, degree = 1, knots = 20)", "splines::ns(mg, knots = 7)", "poly(mg, 4)", "bent(mg)")) {
    formula <- as.formula(paste("y ~", basis))
    curve <- dose_curve(quietly(dose_response(formula, d, "unadjusted")), doses = at)
    expect_equal(curve$estimate, unname(predict(lm(formula, d[-1, ]), list(mg = at))), tolerance = 1e-7)
  }
  expect_error(dose_response(y ~ cbind(age, age * w), d, "unadjusted"), "cannot be evaluated at new doses")
})

test_that("a survey design gives survey's estimate and error, in a subset too", {
  d$psu <- (d$site - 1) %/% 3
  whole <- survey::svydesign(~psu, strata = ~region, weights = ~w, nest = TRUE, data = d)
  rows <- survey::svydesign(~1, strata = ~region, probs = 1 / d$w, data = d)
  for (design in list(whole, subset(whole, site > 7 & age > 45), rows, subset(rows, age > 55))) {
    theirs <- survey::svyglm(y ~ t, design)
    expect_equal(result(y ~ t, design, method = "unadjusted", cov_type = "CR1"), c(coef(theirs)[[2]], survey::SE(theirs)[[2]]))
  }
  expect_error(att(y ~ t | age, whole, cluster = "site"), "comes from the survey design")
  expect_error(att(y ~ t | age, survey::as.svrepdesign(whole)), "replicate weights")
  expect_error(att(y ~ t | age, survey::calibrate(whole, ~1, 900)), "calibrated")
  expect_error(att(y ~ t | age, survey::svydesign(~1, fpc = rep(900, 300), data = d)), "finite population")
})

test_that("mice's objects are imputations", {
  imputed <- mice::mice(within(d[c("y", "t", "age")], age[1:40] <- NA), m = 3, printFlag = FALSE, seed = 1)
  expected <- result(y ~ t | age, lapply(1:3, mice::complete, data = imputed))
  expect_equal(result(y ~ t | ., imputed), expected)
  expect_equal(result(y ~ t | ., mice::complete(imputed, "long", include = TRUE)), expected)
})

test_that("options keep their names and may be formulas", {
  options <- list(method = Full(caliper = c(0.2, age = 2), exact = ~ region + mg), survey_strata = "region")
  expect_equal(options$method$options, list(caliper = list(score = 0.2, age = 2), exact = c("region", "mg")))
  expect_setequal(causalmargin:::named_columns(options), c("region", "mg", "age"))
  matched <- matched_data(quietly(att(y ~ t | ., d[c("y", "t", "age", "w")], "full", caliper = c(age = 1))))
  expect_lte(max(tapply(matched$age, matched$matched_set, function(age) diff(range(age)))), 2)
  expect_error(att(y ~ t | age, d, cluster = ~ log(site)), "takes columns")
})

test_that("odd formulas, names and files give the result or the cause", {
  expected <- result(y ~ t | age, d)
  expect_equal(result(update(time ~ t | age, y ~ .), d), expected)
  expect_equal(result(y ~ t | ., setNames(d[c("y", "t", "age")], c("y", "t", "a`ge"))), expected)
  expect_error(att(y ~ t | town, transform(d, town = c("Malm\xf6", "Lund"))), "town holds text that is not UTF-8")
  expect_error(att(y ~ t | age, read.csv(text = c("y;t;age", "1;0;50"))), "not split into columns")
  expect_error(att(y ~ t | age, rbind("-", d)), "rule under the header")
})
