drawn <- function(plot, geom) {
  at <- which(vapply(plot$layers, function(layer) inherits(layer$geom, geom), NA))
  ggplot2::ggplot_build(plot)$data[at]
}

test_that("every plot is a ggplot that can be themed and saved as a vector", {
  fit <- quietly(att(Surv(dtime, death) ~ hormon | age + size, rotterdam[1:900, ], "ipw", overlap = "crump"))
  dose <- quietly(dose_response(Surv(dtime, death) ~ age | size, rotterdam, "regression"))
  boosted <- quietly(att(death ~ hormon | age + size, rotterdam, GBM(max_trees = 30)))
  kinds <- c("balance", "flow", "distribution", "overlap", "weights", "transport", "survival", "incidence", "forest")
  plots <- c(
    lapply(kinds, function(kind) plot(fit, kind)),
    list(plot(fit, "distribution", covariate = "size"), plot(fit, "margin_size", n_boot = 5), plot(dose, "dose")),
    list(quietly(plot(boosted, "tuning")))
  )
  for (each in plots) {
    expect_true(inherits(each, "ggplot"))
    expect_silent(ggplot2::ggsave(file <- tempfile(fileext = ".pdf"), each + ggplot2::theme_bw(), width = 7, height = 4))
    expect_false(any(grepl("/Subtype /Image", readLines(file, warn = FALSE), fixed = TRUE, useBytes = TRUE)))
  }
})

test_that("plots show the fit's numbers, under the data's labels", {
  attr(rotterdam$age, "label") <- "Age at surgery"
  formula <- Surv(dtime, death) ~ hormon | age + nodes
  fit <- quietly(att(formula, rotterdam, "ipw", labels = c(nodes = "Positive nodes")))
  love <- plot(fit)
  expect_setequal(ggplot2::get_guide_data(love, "y")$.label, c("Age at surgery", "Positive nodes"))
  expect_equal(sort(drawn(love, "GeomPoint")[[2]]$x), sort(abs(balance(fit)$diff_after)))
  curves <- plot(fit, "survival", time_unit = c(years = 365.25), horizon = 1826, crude = FALSE)
  ends <- vapply(drawn(curves, "GeomPath"), function(line) utils::tail(line$y, 1), 0)
  expect_equal(ends, survival_table(fit, times = 1826)$survival)
  recoloured <- suppressMessages(curves + ggplot2::scale_colour_manual(values = c("red", "green")))
  expect_equal(drawn(recoloured, "GeomPath")[[1]]$colour[1], "red")
  forest <- plot(quietly(att(formula, rotterdam, "ipw", by = "size")), primary = fit)
  expect_equal(10^drawn(forest, "GeomPoint")[[2]]$x, unname(exp(coef(fit))))
})

test_that("the package can be cited", expect_length(citation("causalmargin"), 3))
