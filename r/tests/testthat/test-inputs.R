effect <- function(formula, data, ...) coef(quietly(att(formula, data, "ipw", ...)))[[1]]

test_that("R's own functions, variables and splines are used", {
  bend <- function(x) sqrt(x + shift)
  shift <- 2
  rotterdam$age[5] <- NA
  terms <- hormon ~ bend(nodes) + splines::ns(er, 3) + size * meno + poly(age, 2)
  complete <- rotterdam[-5, ]
  odds <- exp(predict(glm(hormon ~ bend(nodes) + splines::ns(rotterdam$er, 3)[-5, ] + size * meno + poly(age, 2), binomial, complete)))
  expected <- coef(lm(death ~ hormon, complete, weights = ifelse(hormon == 1, 1, odds)))[[2]]
  expect_equal(coef(estimate(quietly(design(terms, rotterdam, method = "ipw")), death))[[1]], expected, tolerance = 1e-6)
})

test_that("every kind of NA is missing", {
  data <- transform(rotterdam, old = age > 60, text = as.character(size), day = as.Date("2000-01-01") + er, wait = as.difftime(pgr, units = "hours"))
  formula <- death ~ hormon | nodes + old + text + day + wait + factor(grade)
  holed <- data
  for (at in 1:7) holed[at, c("nodes", "old", "text", "day", "wait", "grade", "hormon")[at]] <- NA
  expect_warning(att(formula, holed[1:2982, ], "unadjusted", missing = "drop") |> suppressWarnings(classes = c("BalanceWarning", "OverlapWarning")), "Dropped 7", class = "MissingDataWarning")
  expect_equal(effect(formula, holed), effect(death ~ hormon | nodes + old + size + er + pgr + grade, data[-(1:7), ]))
})

test_that("tibbles, data.tables, labelled, matrix and Surv columns arrive intact", {
  expected <- effect(Surv(dtime, death) ~ hormon | age + er + size, rotterdam[-1, ])
  data <- tibble::as_tibble(rotterdam)
  data$size <- haven::labelled_spss(c(9, as.integer(data$size)[-1]), c(small = 1, medium = 2, large = 3, unknown = 9), na_values = 9)
  data$hormon <- haven::labelled(data$hormon, c(none = 0, given = 1))
  data$both <- scale(cbind(data$age, data$er))
  data$outcome <- Surv(data$dtime, data$death)
  expect_equal(effect(outcome ~ hormon | both + size, data), expected)
  narrow <- data.table::as.data.table(rotterdam[-1, c("dtime", "death", "hormon", "age", "er", "size")])
  expect_equal(effect(survival::Surv(dtime, event = death == 1) ~ hormon | ., narrow), expected)
})

test_that("errors are R conditions with our message", {
  expect_error(att(death ~ hormon | agee, rotterdam), "Did you mean 'age'", class = "causalmargin_error")
  error <- expect_error(att(death ~ hormon | age, rotterdam, alpha = 2), "^alpha must be", class = "InputError")
  expect_no_match(conditionMessage(error), "Traceback|py_last_error")
  expect_error(att(Surv(dtime, death + recur) ~ hormon | age, rotterdam), "competing risks")
  expect_error(suppressWarnings(att(death ~ hormon | sqrt(age - 50), rotterdam)), "not a number")
  expect_error(att(death ~ arm | age, rotterdam), "treated=")
  expect_error(att(death ~ hormon | age, rotterdam, treated = NA), "cannot be NA")
  expect_error(att(death ~ hormon + age, rotterdam), "one variable")
  expect_error(estimate(quietly(design(hormon ~ age + death, rotterdam, method = "ipw")), death), "outcome's column")
})

test_that("a missing Python side says what to run", {
  code <- "cat(tryCatch(att(mpg ~ am | wt, mtcars), error = conditionMessage))"
  output <- in_new_r(code, c("RETICULATE_PYTHON=", paste0("R_USER_DATA_DIR=", tempfile())))
  expect_match(output[1], "setup_python")
})
