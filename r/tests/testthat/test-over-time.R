simulated_rows <- function(n = 600) {
  set.seed(1)
  rows <- expand.grid(start = 0:3, id = seq_len(n))
  rows$stop <- rows$start + 1
  rows$v <- rbinom(n, 1, 0.5)[rows$id]
  rows$l <- rnorm(nrow(rows))
  rows$a <- rbinom(nrow(rows), 1, plogis(0.5 * rows$l))
  rows$lost <- rbinom(nrow(rows), 1, plogis(-3 + 0.5 * rows$l))
  rows$event <- rbinom(nrow(rows), 1, plogis(-2 + 0.5 * rows$l - 0.5 * rows$a)) * (1 - rows$lost)
  ends <- rows$lost + rows$event
  rows[ave(ends, rows$id, FUN = cumsum) - ends == 0, ]
}

rows <- simulated_rows()
shuffled <- rows[sample(nrow(rows)), ]
fit <- over_time(
  Surv(start, stop, event) ~ cumsum(a) + v, shuffled, id = "id", cov_type = "HC0",
  treatment = a ~ dplyr::lag(a) + v | l + lag(l, 2), censoring = lost ~ a | l
)

test_that("shuffled rows give the result of glm and coxph", {
  back <- function(x, n) ave(x, rows$id, FUN = function(own) c(rep(0, n), own)[seq_along(own)])
  rows <- transform(rows, before = back(a, 1), l2 = back(l, 2), total = ave(a, id, FUN = cumsum))
  seen <- function(formula) with(glm(formula, binomial, rows), ifelse(y == 1, fitted.values, 1 - fitted.values))
  ratio <- seen(a ~ before + v) / seen(a ~ before + v + l + l2) * seen(lost ~ a) / seen(lost ~ a + l)
  rows$w <- ave(ratio, rows$id, FUN = cumprod) * (1 - rows$lost)
  cox <- coxph(Surv(start, stop, event) ~ total + v, rows[rows$lost == 0, ], weights = w, cluster = id)
  expect_equal(weights(fit), rows[row.names(shuffled), "w"], tolerance = 1e-6)
  expect_equal(unname(coef(fit)), unname(coef(cox)), tolerance = 1e-6)
  expect_equal(unname(vcov(fit)), unname(vcov(cox)), tolerance = 1e-6)
  expect_equal(by_period(fit)$people, as.vector(table(rows$start)))
})

test_that("strategies take rules as formulas, and results are saved", {
  rules <- list(never = 0, always = 1, low = ~ l < 0, late = c(0, 1, 1, 1))
  compared <- strategies(fit, rules, time = 2, adjust = "linear")
  expect_named(coef(compared), paste(c("always", "low", "late"), "vs never"))
  expect_equal(unname(coef(compared)), risks(compared, 2)$risk[-1] - risks(compared, 2)$risk[1])
  expect_equal(followers(fit, rules)$following[9], with(rows, sum(start == 0 & a == (l < 0) & !lost)))
  expect_s3_class(plot(compared), "ggplot")
  path <- tempfile()
  loaded <- load_result(save_result(fit, path))
  expect_equal(coef(strategies(loaded, rules, time = 2, adjust = "linear")), coef(compared))
  expect_equal(weights(loaded), weights(fit))
  expect_equal(risks(load_result(save_result(compared, path))), risks(compared))
  expect_named(coef(update(fit, . ~ . - v + a, treatment = a ~ 1 | l)), c("cumsum(a)", "a"))
})

test_that("wide data take a list of formulas", {
  wide <- data.frame(l1 = rnorm(300), l2 = rnorm(300), a1 = rbinom(300, 1, 0.5), a2 = rbinom(300, 1, 0.5))
  wide <- transform(wide, lost = rbinom(300, 1, 0.1), y = rnorm(300))
  listed <- over_time(y ~ a1 * a2, wide, list(a1 ~ l1, a2 ~ a1 + l2), list(NULL, lost ~ l2))
  seen <- function(formula) with(glm(formula, binomial, wide), ifelse(y == 1, fitted.values, 1 - fitted.values))
  w <- (1 - wide$lost) / (seen(a1 ~ l1) * seen(a2 ~ a1 + l2) * seen(lost ~ l2))
  expect_equal(coef(listed), coef(lm(y ~ a1 * a2, wide, weights = w)), tolerance = 1e-6)
})

test_that("errors name the person or the term", {
  analysis <- function(data, treatment = a ~ lag(a) | l) over_time(Surv(start, stop, event) ~ a, data, treatment, id = "id")
  expect_error(analysis(rbind(rows, rows[rows$id == 7, ][1, ])), "id = 7 has duplicate rows", class = "DataError")
  expect_error(analysis(rows, a ~ cumsum(a)), "lag\\(cumsum\\(a\\)\\)", class = "FormulaError")
})
