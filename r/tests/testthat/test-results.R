fit <- quietly(att(Surv(dtime, death) ~ hormon | age + size + I(nodes^2), data = rotterdam, method = "margin", hazard = "within_sets"))

test_that("coxph on the exported sets gives our hazard ratio", {
  theirs <- coxph(Surv(dtime, death) ~ hormon + strata(matched_set), matched_data(fit))
  expect_equal(unname(coef(fit)), unname(coef(theirs)), tolerance = 1e-7)
  expect_equal(unname(confint(fit)), unname(confint(theirs)), tolerance = 1e-6)
  expect_equal(nobs(fit), theirs$n)
  expect_equal(proportional_hazards(fit)$statistic, cox.zph(theirs)$table[1, 1], tolerance = 1e-5)
})

test_that("weighted data are ready for lm, coxph and survey", {
  for (method in c("ipw", "otci")) {
    weighted <- quietly(ate(Surv(dtime, death) ~ hormon | age + size, rotterdam, method, adjust = "none", cov_type = "HC0"))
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
  print(plot(fit, "survival"))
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

test_that("designs, many arms, subgroups, imputations and comparisons come through", {
  plan <- quietly(design(hormon ~ age + size + I(nodes^2), rotterdam, method = "margin"))
  expect_equal(coef(estimate(plan, Surv(dtime, death), hazard = "within_sets")), coef(fit))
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

test_that("few events give Python's binomial intervals", {
  data <- data.frame(treat = rep(1:0, c(140, 1860)), y = rep(c(0, 1, 0), c(140, 15, 1845)))
  rare <- quietly(ate(y ~ treat, data, "unadjusted"))
  theirs <- reticulate::import("pycausalmargin")$load(save_result(rare, tempfile()))
  for (level in c(0.95, 0.8)) expect_equal(c(confint(rare, level = level)), c(theirs$intervals$limits(1 - level)))
  expect_equal(tidy(rare)$p.value, c(theirs$intervals$pvalues))
  expect_gt(tidy(rare, conf.int = TRUE)$conf.high, 0)
})

test_that("risks take a cause and several times, and agree with survfit", {
  rotterdam$status <- factor(ifelse(rotterdam$recur == 1, 1, 2 * rotterdam$death), 0:2, c("none", "relapse", "death"))
  times <- c(730, 1826)
  fit <- quietly(ate(Surv(rtime, status) ~ hormon | age, rotterdam, "ipw", cause = "relapse", measure = "risk", time = times))
  theirs <- summary(survfit(Surv(rtime, status) ~ hormon, rotterdam, weights = weights(fit)), times = times)$pstate[, 2]
  expect_equal(subset(risks(fit, times), cause == "relapse")$risk, theirs)
  expect_equal(unname(coef(fit)), theirs[3:4] - theirs[1:2])
})

test_that("update, formula, subset and augment work as for lm", {
  base <- quietly(att(pgr ~ hormon | age + size, rotterdam, "ipw"))
  same <- function(ours, theirs) expect_equal(coef(quietly(ours)), coef(quietly(theirs)))
  expect_equal(formula(base), pgr ~ hormon | age + size, ignore_attr = TRUE)
  same(update(base, . ~ . - size + nodes), att(pgr ~ hormon | age + nodes, rotterdam, "ipw"))
  same(update(base, log1p(.) ~ chemo | ., method = "ebal"), att(log1p(pgr) ~ chemo | age + size, rotterdam, "ebal"))
  dotted <- quietly(att(pgr ~ hormon | ., rotterdam[c("pgr", "hormon", "age", "size", "nodes")], "ipw"))
  same(update(dotted, ~ . - nodes), base)
  least <- 50
  same(update(base, subset = ifelse(nodes > 20, NA, age > least)), update(base, data = subset(rotterdam, age > 50 & nodes <= 20)))
  expect_error(update(base, subset = "old"), "subset must be")
  plan <- quietly(design(hormon ~ age, rotterdam, method = "ipw"))
  same(update(estimate(update(plan, ~ . + size), pgr), adjust = "linear"), update(base, adjust = "linear"))
  expect_equal(formula(estimate(plan, pgr)), pgr ~ hormon | age, ignore_attr = TRUE)
  added <- augment(base)
  expect_equal(added$.weights, weights(base))
  expect_equal(added$.score, unname(fitted(glm(hormon ~ age + size, binomial, rotterdam))), tolerance = 1e-6)
})

test_that("tables print rounded and keep their digits", {
  table <- survival_table(fit, c(365, 1826))
  expect_equal(unique(table$time), c(365, 1826))
  expect_false(all(table$survival == round(table$survival, 6)))
  for (printed in list(table, table[1:2, ])) expect_no_match(capture.output(print(printed)), "[.][0-9]{6}")
  table$survival <- 77
  expect_output(print(table), "77")
})
