# make-format-2.R made format-2.rds. It and format-1-defaults.rds hold rows of survival::rotterdam (Royston and Altman
# 2013; LGPL-2 or later).
format_2 <- readRDS(test_path("format-2.rds"))
earlier <- c(format_2$results, format_1 = readRDS(test_path("format-1-defaults.rds")), cars = list(readRDS(test_path("format-1.rds"))))
shown <- format_2$shown

in_file <- function(x, ...) load_result(save_result(x, tempfile(fileext = ".cmfit"), ...))

# Fills the session's memory of open results with others.
forget <- function() for (seed in 1:4) quietly(design(am ~ hp, mtcars, method = "unadjusted", seed = seed))

expect_whole <- function(x) {
  for (comparison in names(x$comparisons)) {
    stored <- weights(x, comparison)
    sampling <- if (is.null(x$s.weights)) 1 else x$frames[[1]]$w / mean(x$frames[[1]]$w[!is.na(stored)])
    expect_equal(matched_data(x, comparison, all_rows = TRUE)$weights, stored * sampling)
  }
  expect_gt(nrow(table_one(x)), 1)
  expect_gt(nrow(relaxed_overlap(x)), 0)
  for (kind in c("overlap", "flow")) expect_s3_class(plot(x, kind), "ggplot")
  if (is.null(x[["coefficients"]])) return()
  expect_equal(max(abs(unlist(balance(x)[grep("^(diff|corr).*after", names(balance(x)))]))), x$glance$worst_imbalance)
  expect_equal(in_file(x)[c("coefficients", "vcov", "df", "nobs")], x[c("coefficients", "vcov", "df", "nobs")])
  expect_gt(nrow(sensitivity(x)$e_values), 0)
}

for (name in setdiff(names(earlier), c("methods", names(shown$members)))) {
  test_that(paste("the earlier result", name, "opens with its own weights and figures"), {
    expect_no_warning(expect_whole(earlier[[name]]))
  })
}

test_that("earlier results write their reports", {
  for (x in earlier[c("survival", "margin", "dose", "pooled")]) {
    expect_gt(file.size(expect_no_warning(report(x, tempfile(fileext = ".html"), methods = list()))), 5e4)
  }
  expect_gt(file.size(expect_no_warning(report(earlier$subgroups, tempfile(fileext = ".html")))), 1e4)
  expect_match(summary(earlier$bootstrap, "markdown")$text, "20 resamples")
  expect_match(summary(earlier$survival, "markdown")$text, "tilted")
  expect_match(summary(earlier$margin, "markdown")$text, "within matched sets")
})

test_that("earlier means and curves differ by the saved effects", {
  for (name in names(shown$means)) {
    means <- arm_means(earlier[[name]])$mean
    on_scale <- if (name == "clustered") log(means) else means
    expect_equal(on_scale[-1] - on_scale[1], unname(coef(earlier[[name]])))
    # Only the flexible model, which sets the common level of these two, has changed.
    allowed <- if (name %in% c("numeric", "estimate")) min(shown$means[[name]]$std_error) / 2 else 1e-6
    expect_lt(max(abs(means - shown$means[[name]]$mean)), allowed)
  }
  expect_equal(diff(arm_means(earlier$rmst)$mean), coef(earlier$rmst)[[1]])
  expect_equal(diff(dose_curve(earlier$dose, c(40, 70))$estimate), diff(shown$curve$estimate), tolerance = 1e-5)
  for (name in names(shown$survival)) {
    expect_equal(survival_table(earlier[[name]], c(1000, 2000))$survival, shown$survival[[name]]$survival)
  }
})

test_that("matched sets, Cox weights and transport plans are recovered", {
  for (name in names(shown$sets)) {
    sets <- matched_data(earlier[[name]], all_rows = TRUE)$matched_set
    expect_equal(match(sets, sets), match(shown$sets[[name]], shown$sets[[name]]))
  }
  for (x in earlier[c("margin", "format_1.fit")]) {
    expect_equal(coef(coxph(Surv(dtime, death) ~ hormon + strata(matched_set), matched_data(x)))[[1]], coef(x)[[1]], tolerance = 1e-7)
  }
  for (x in earlier[c("survival", "overlap")]) {
    expect_equal(coef(coxph(Surv(dtime, death) ~ hormon, matched_data(x), weights = cox_weights))[[1]], coef(x)[[1]], tolerance = 1e-7)
  }
  plan <- transport_plan(earlier$format_1.otci)
  mass <- tapply(plan$mass, plan$from, sum)
  stored <- weights(earlier$format_1.otci)[as.integer(names(mass))]
  expect_equal(as.vector(mass), stored / sum(stored))
})

test_that("sets that do not fit the saved weights are not used", {
  x <- earlier$margin
  controls <- which(x$frames[[1]]$hormon == 0 & weights(x) > 0)
  x$comparisons[[1]]$weights[controls] <- rev(weights(x)[controls])
  expect_null(matched_data(x)$matched_set)
  expect_equal(matched_data(x, all_rows = TRUE)$weights, weights(x))
  expect_match(summary(x, "markdown")$text, "within matched sets.*none were found")
})

test_that("an earlier design takes an outcome under its saved weights", {
  for (x in earlier[c("design", "format_1.otci", "format_1.margin", "format_1.svm")]) {
    fit <- quietly(estimate(x, death, adjust = "none"))
    expect_equal(weights(fit), weights(x))
    expect_equal(coef(fit)[[1]], coef(lm(death ~ hormon, x$frames[[1]], weights = weights(x)))[[2]])
    expect_equal(fit$format_version, 3)
  }
})

test_that("earlier subgroups, imputations and comparisons open", {
  for (name in names(shown$members)) {
    for (at in 1:2) {
      own <- expect_no_warning(member(earlier[[name]], at))
      theirs <- shown$members[[name]][[at]]
      expect_equal(own[c("coefficients", "vcov")], theirs[c("coefficients", "vcov")], tolerance = 1e-6)
      expect_equal(weights(own), theirs$comparisons[[1]]$weights, tolerance = 1e-3) # each solve stops within its duality gap
      expect_no_match(own$text, "not quite the same")
    }
    expect_equal(vcov(in_file(earlier[[name]])), vcov(earlier[[name]]))
    expect_gt(nrow(balance(earlier[[name]])), 1)
  }
  expect_s3_class(expect_no_warning(plot(earlier$methods)), "ggplot")
})

test_that("a result's tables come from its record, with no refit", {
  calls <- 0
  metric <- function(a, b) {
    calls <<- calls + 1
    a %*% t(b)
  }
  data <- transform(rotterdam[seq(1, 2982, 15), ], age = replace(age, 5, NA))
  results <- quietly(list(
    att(Surv(dtime, death) ~ hormon | age + size, data, metric = metric, missing = "indicator"),
    member(ate(pgr ~ I(nodes > 0) | age * size, list(data, transform(data, age = age + pid %% 3)), "full", by = "meno"), 2),
    estimate(design(hormon ~ age + nodes, data, method = "margin"), log1p(pgr)),
    ate(Surv(tstart, dtime, death) ~ hormon | age, survSplit(Surv(dtime, death) ~ ., data, cut = 2000), "ipw", id = "pid"),
    estimate(design(hormon ~ age, list(data, transform(data, age = age + pid %% 3)), method = "ipw"), log1p(pgr)),
    dose_response(pgr ~ splines::ns(age, 2) | size, data, "ipw")
  ))
  show <- function(x) list(summary(x, "markdown")$text, balance(x), table_one(x), if (is.null(x$members)) matched_data(x))
  expected <- lapply(results, show)
  fitted <- calls
  forget()
  expect_equal(lapply(unserialize(serialize(results, NULL)), show), expected)
  expect_equal(calls, fitted)
  expect_gt(calls, 0)
})

test_that("effect_by reads the scores in a record", {
  fit <- quietly(ate(log1p(pgr) ~ chemo | age + size, rotterdam, "aipw"))
  forget()
  found <- effect_by(fit, ~ age + size)
  expect_equal(sum(found$coefficients$estimate * colMeans(model.matrix(~ age + size, rotterdam))), coef(fit)[[1]])
  expect_equal(effect_by(in_file(fit), ~ age + size)$test, found$test)
  expect_output(print(found), "slopes are zero")
  expect_s3_class(plot(found, "size"), "ggplot")
  expect_error(effect_by(earlier$numeric, ~age), "needs a refit")
})

test_that("a record holds no copy of the covariates, and notices other data", {
  data <- as.data.frame(matrix(sin(seq_len(2000 * 40)^2), 2000))
  fit <- quietly(att(V1 ~ I(V2 > 0) | ., data, "ipw"))
  expect_lt(object.size(fit$record), object.size(data) / 3)
  codes <- data.frame(y = data$V1, t = data$V2 > 0, age = data$V3, site = factor(seq_len(2000) %/% 16))
  sparse <- quietly(att(y ~ t | age + site, codes, "ipw", overlap = "crump"))
  expected <- balance(sparse)
  forget()
  expect_equal(balance(sparse), expected)
  fit$job$packed[[1]]$variables$V3$data[1] <- 5
  expect_error(balance(fit), "not those that it was fitted to")
  fit$format_version <- 4L
  expect_error(balance(fit), "newer causalmargin")
})

test_that("R and Python read each other's files", {
  cm <- reticulate::import("pycausalmargin")
  fit <- quietly(ate(Surv(dtime, death) ~ hormon | log(age) + size, rotterdam, "ipw", cluster = "year"))
  path <- save_result(fit, tempfile(fileext = ".cmfit"))
  expect_equal(cm$load(path)$summary()$as_text(), fit$text)
  loaded <- load_result(cm$load(path)$save(tempfile())$as_posix())
  forget()
  expect_equal(loaded[c("text", "coefficients", "vcov", "covs", "treat", "weights")], fit[c("text", "coefficients", "vcov", "covs", "treat", "weights")])
  expect_equal(risks(loaded, 1826), risks(fit, 1826))
  expect_setequal(names(loaded$frames[[1]]), c("dtime", "death", "hormon", "age", "size", "year"))
  plan <- quietly(design(hormon ~ age + size, rotterdam, method = "ebal"))
  resumed <- estimate(in_file(plan, columns = "pgr"), log1p(pgr))
  forget()
  expect_equal(arm_means(resumed), arm_means(estimate(plan, log1p(pgr))))
  writeBin(readBin(path, "raw", 2000), path)
  expect_error(load_result(path), "truncated")
})
