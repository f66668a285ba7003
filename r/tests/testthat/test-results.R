fit <- quietly(att(Surv(dtime, death) ~ hormon | age + size + I(nodes^2), data = rotterdam, method = "margin"))

test_that("coxph on the exported sets gives our hazard ratio", {
  theirs <- coxph(Surv(dtime, death) ~ hormon + strata(matched_set), matched_data(fit))
  expect_equal(unname(coef(fit)), unname(coef(theirs)), tolerance = 1e-7)
  expect_equal(unname(confint(fit)), unname(confint(theirs)), tolerance = 1e-6)
  expect_equal(nobs(fit), theirs$n)
  expect_equal(proportional_hazards(fit)$statistic, cox.zph(theirs)$table[1, 1], tolerance = 1e-5)
})

test_that("weighted data are ready for lm, coxph and survey", {
  for (method in c("ipw", "otci")) {
    weighted <- quietly(ate(Surv(dtime, death) ~ hormon | age + size, rotterdam, method, cov_type = "HC0"))
    theirs <- coxph(Surv(dtime, death) ~ hormon, matched_data(weighted), weights = cox_weights, robust = TRUE)
    expect_equal(c(coef(weighted), vcov(weighted)), c(coef(theirs), vcov(theirs)), tolerance = 1e-6, ignore_attr = TRUE)
  }
  plain <- quietly(att(pgr ~ hormon | age + size, rotterdam, "ebal"))
  expect_equal(coef(plain)[[1]], coef(lm(pgr ~ hormon, matched_data(plain), weights = weights))[[2]])
  survey <- survey::svydesign(~1, weights = ~weights, data = matched_data(plain))
  expect_equal(coef(plain)[[1]], coef(survey::svyglm(pgr ~ hormon, survey))[[2]])
})

test_that("the generics follow R's conventions", {
  expect_output(print(summary(fit)), "hazard ratio within matched sets")
  expect_match(summary(fit, "latex")$text, "tabular")
  tidied <- broom::tidy(fit, conf.int = TRUE, exponentiate = TRUE)
  expect_named(tidied, c("term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"))
  expect_equal(tidied$conf.low, exp(confint(fit)[[1]]))
  expect_equal(tidied$statistic, coef(fit)[[1]] / sqrt(vcov(fit)[[1]]))
  expect_equal(nrow(broom::glance(fit)), 1)
  expect_length(weights(fit), nrow(rotterdam))
  expect_equal(sensitivity(fit, gammas = 2)$rosenbaum$gamma, 2)
  expect_gt(file.size(report(fit, tempfile(fileext = ".html"))), 5e4)
  png(image <- tempfile(fileext = ".png"))
  plot(fit, "survival")
  dev.off()
  expect_gt(file.size(image), 1e4)
})

test_that("results have the shape that cobalt reads", {
  rotterdam$age[1:3] <- NA
  plan <- quietly(design(hormon ~ age + size, rotterdam, method = "ipw"))
  expect_named(plan$covs, c("age", "size"))
  expect_equal(levels(plan$covs$size), levels(rotterdam$size))
  expect_equal(plan$estimand, "ATT")
  expect_false(any(tolower(names(plan)) %in% c("x", "w", "tr", "ps", "strata", "target", "att", "ate", "formula", "data")))
  means <- sapply(0:1, function(arm) with(plan, weighted.mean(covs$age[treat == arm], weights[treat == arm])))
  expect_equal(diff(means) / sd(plan$covs$age[plan$treat == 1]), balance(plan)$diff_after[1])
})

test_that("a saved result works in a new process", {
  saveRDS(fit, path <- tempfile(fileext = ".rds"))
  output <- in_new_r(sprintf("fit <- readRDS(%s); cat(format(c(coef(fit), balance(fit)$diff_after[1]), digits = 15))", deparse(path)))
  expect_equal(scan(text = output, quiet = TRUE), c(coef(fit)[[1]], balance(fit)$diff_after[1]))
})

test_that("a result saved in format 1 still opens", {
  saved <- readRDS(test_path("format-1.rds"))
  expect_equal(coef(saved)[[1]], coef(lm(mpg ~ am, matched_data(saved), weights = weights))[[2]])
  expect_lt(max(abs(balance(saved)$diff_after)), 1e-6)
  expect_output(print(saved), "entropy balancing")
})

test_that("designs saved in format 1 keep their rows and weights, or warn", {
  # Saved by release 0.1.0. It holds every sixth row of survival::rotterdam (Royston and Altman 2013; LGPL-2 or later).
  saved <- readRDS(test_path("format-1-defaults.rds"))
  for (result in saved[c("otci", "object", "margin", "rule", "fit")]) {
    expect_equal(expect_no_warning(matched_data(result, all_rows = TRUE))$weights, weights(result), tolerance = 1e-6)
  }
  expect_equal(nobs(quietly(estimate(saved$margin, Surv(dtime, death)))), sum(weights(saved$margin) > 0))
  today <- quietly(design(hormon ~ age + nodes, saved$margin$frames[[1]], "ATE", "margin"))
  expect_lt(sum(weights(today) > 0), sum(weights(saved$margin) > 0))
  expect_warning(balance(saved$svm), "other results than the saved ones")
})

test_that("designs, many arms, subgroups, imputations and comparisons come through", {
  plan <- quietly(design(hormon ~ age + size + I(nodes^2), rotterdam, method = "margin"))
  expect_equal(coef(estimate(plan, Surv(dtime, death))), coef(fit))
  expect_equal(coef(estimate(plan, "pgr", adjust = "none")), coef(estimate(plan, ~pgr, adjust = "none")))
  arms <- quietly(ate(death ~ arm | age + size, rotterdam, "full"))
  expect_equal(names(coef(arms))[1], "chemo vs none")
  expect_error(weights(arms), "comparison =")
  expect_length(for_cobalt(arms, "both vs none")$treat, sum(rotterdam$arm %in% c("both", "none")))
  groups <- quietly(att(death ~ hormon | age, rotterdam, "ipw", by = "meno"))
  expect_equal(coef(member(groups, "meno = 1")), coef(quietly(att(death ~ hormon | age, subset(rotterdam, meno == 1), "ipw"))))
  expect_equal(groups$heterogeneity$df, 1)
  pooled <- quietly(att(death ~ hormon | age, list(rotterdam, transform(rotterdam, age = rev(age))), "ipw"))
  expect_equal(coef(pooled), (coef(member(pooled, 1)) + coef(member(pooled, 2))) / 2)
  table <- compare_methods(death ~ hormon | age, rotterdam, methods = list("ipw", Ebal(moments = 2), Full(exact = "meno")))
  expect_equal(table$estimate[2], coef(quietly(att(death ~ hormon | age, rotterdam, "ebal", moments = 2)))[[1]])
  expect_false(anyNA(table$estimate))
})

test_that("an old result is rebuilt from its own data, whatever became of the data.table", {
  data <- data.table::as.data.table(mtcars)
  plan <- quietly(design(am ~ qsec, data, method = "ipw"))
  expected <- balance(plan)
  data.table::set(data, 1:10, "qsec", 0)
  for (seed in 1:5) quietly(design(am ~ hp, mtcars, method = "ipw", seed = seed))
  expect_equal(balance(plan), expected)
  expect_equal(plan$covs$qsec, mtcars$qsec)
})
