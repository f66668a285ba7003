# Makes format-2.rds. Run it with release 0.2.0 (commit cae1cc2) of both the R and the Python package.
# The data are every tenth row of survival::rotterdam (Royston and Altman 2013; LGPL-2 or later).
library(causalmargin)
library(survival)

data <- rotterdam[seq(1, nrow(rotterdam), 10), c("age", "meno", "size", "nodes", "pgr", "hormon", "dtime", "death", "year")]
row.names(data) <- NULL
data$age[c(3, 40)] <- NA
data$w <- 1 + data$year %% 3
imputed <- lapply(c(45, 70), function(value) transform(data, age = replace(age, is.na(age), value)))
split <- survSplit(Surv(dtime, death) ~ age + hormon + meno, data, cut = 2000, id = "id")
numeric <- log1p(pgr) ~ hormon | age + size + nodes
survival <- Surv(dtime, death) ~ hormon | age + size + nodes

results <- suppressWarnings(list(
  numeric = ate(numeric, data),
  survival = att(survival, data),
  rmst = ate(survival, data, measure = "rmst", time = 1826),
  margin = ate(survival, data, "margin"),
  full = att(numeric, data, "full"),
  caliper = ate(numeric, data, "full", caliper = 0.1, sampling_weights = "w"),
  regression = att(numeric, data, "regression"),
  cox = ate(survival, data, "regression"),
  clustered = ate(death ~ hormon | age + nodes, data, "ipw", measure = "ratio", cluster = "year"),
  overlap = ato(survival, data),
  bootstrap = att(numeric, data, "ebal", overlap = "crump", cov_type = "bootstrap", n_boot = 20),
  split = ate(Surv(tstart, dtime, death) ~ hormon | age, split, "ipw", cluster = "id", strata = "meno"),
  arms = ate(death ~ size | age + nodes, data, "ipw", adjust = "linear"),
  pairs = ate(log1p(pgr) ~ size | age + nodes, data, "full"),
  subgroups = ate(log1p(pgr) ~ I(nodes > 0) | age + size, data, by = "meno"),
  margins = ate(Surv(dtime, death) ~ I(pgr > 40) | age + nodes, data, "margin", by = "meno"),
  tilted = att(Surv(dtime, death) ~ I(pgr > 40) | age + nodes, data, by = "meno"),
  pooled = att(survival, imputed, "ipw"),
  design = design(hormon ~ age + size + nodes, data, "ATE", "margin"),
  dose = dose_response(log1p(pgr) ~ splines::ns(age, 2) | size + nodes, data),
  methods = compare_methods(survival, data, methods = c("ipw", "otci", "regression"))
))
results$estimate <- suppressWarnings(estimate(results$design, log1p(pgr)))

# What the release itself showed, and did not store.
shown <- suppressWarnings(list(
  means = lapply(results[c("numeric", "full", "regression", "clustered", "arms", "estimate")], arm_means),
  sets = lapply(results[c("margin", "full", "caliper", "design")], function(x) matched_data(x, all_rows = TRUE)$matched_set),
  survival = lapply(results[c("survival", "margin", "overlap")], survival_table, times = c(1000, 2000)),
  curve = dose_curve(results$dose, doses = c(40, 70)),
  members = lapply(results[c("subgroups", "margins", "tilted", "pooled")], function(x) lapply(1:2, function(at) member(x, at)[c("coefficients", "vcov", "comparisons")]))
))
saveRDS(list(results = results, shown = shown), "format-2.rds", compress = "xz")
