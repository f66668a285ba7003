test_that("calipers and bins reach the matching methods, loose or in a stage", {
  formula <- death ~ hormon | age + size + nodes
  fit <- quietly(att(formula, rotterdam, "nearest", caliper = c(score = 0.2, age = 2), exact = "meno"))
  rows <- matched_data(fit)
  expect_true(all(table(rows$matched_set) == 2))
  expect_equal(max(tapply(rows$age, rows$matched_set, function(age) diff(range(age)))), 2)
  expect_equal(coef(quietly(att(formula, rotterdam, Nearest(caliper = c(0.2, age = 2), exact = "meno")))), coef(fit))
  expect_equal(nobs(quietly(att(formula, rotterdam, Optimal(ratio = 2)))), 3 * sum(rotterdam$hormon))
  n_sets <- function(method) length(unique(matched_data(quietly(att(death ~ hormon | age, rotterdam, method)))$matched_set))
  expect_equal(n_sets(CEM(bins = list(age = c(50, 65)))), 3)
  expect_equal(n_sets(CEM(bins = "q4")), 4)
  expect_equal(n_sets(Subclass(n_subclasses = 5)), 5)
})
