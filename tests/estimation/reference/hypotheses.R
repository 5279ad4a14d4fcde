# Tests of hypotheses from R, for hypothesis_tests/test_tests_against_r.py, which runs this script.
# Usage: Rscript hypotheses.R LONG.csv OUT.json
suppressMessages(library(survey))
options(survey.lonely.psu = "adjust", warn = -1)
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
long$rare <- pmin(long$count, 7)  # its table with grade has empty cells
frames <- split(long, long$imputation)
d <- frames[[1]]
exact <- glm.control(epsilon = 1e-15, maxit = 200)

replicated <- function(prefix, ...) {
  svrepdesign(weights = ~w, repweights = d[startsWith(names(d), prefix)], data = d, ...)
}
designs <- list(
  weighted = svydesign(~1, weights = ~w, data = d),
  stratified = svydesign(~1, strata = ~stratum, fpc = ~fpc0, weights = ~w, data = d),
  clustered = svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d),
  lonely = svydesign(~psu, strata = ~split, weights = ~w, nest = TRUE, data = d),
  two_stage = svydesign(~ psu + ssu, strata = ~stratum, fpc = ~ fpc1 + fpc2, nest = TRUE, data = d),
  fay = replicated("fay", type = "Fay", rho = 0.5, mse = TRUE),
  jackknife = replicated("jack", type = "JK1", scale = 23 / 24)
)

f_test <- function(statistic, df1, df2) {
  lapply(list(
    statistic = statistic, df1 = df1, df2 = df2, p_value = pf(statistic, df1, df2, lower.tail = FALSE)
  ), as.vector)
}
rao_scott <- function(formula, s) with(svychisq(formula, s), f_test(statistic, parameter[1], parameter[2]))
# survey gives Wald's statistic. The adjustment is the one of its svychisq(statistic = "adjWald").
adjusted_wald <- function(fit, terms, s) {
  wald <- regTermTest(fit, terms, df = degf(s))
  df2 <- degf(s) - wald$df + 1
  f_test(wald$Ftest * df2 / degf(s), wald$df, df2)
}

out <- lapply(designs, function(s) list(
  table = rao_scott(~ kind + grade, s),
  sparse_table = rao_scott(~ rare + grade, s),
  binary_mean = rao_scott(~ event + kind, s),
  linear = adjusted_wald(svyglm(y ~ x + z + kind, s), ~ z + kind, s),
  logit = adjusted_wald(svyglm(event ~ x + kind, s, family = quasibinomial(), control = exact), ~kind, s),
  equal_means = adjusted_wald(svyglm(y ~ kind, s), ~kind, s)
))

errors <- function(covariance) sqrt(as.vector(diag(covariance)))
hc0 <- function(fit) errors(sandwich::sandwich(fit) * nrow(d) / (nrow(d) - 1))
anovas <- lapply(frames, function(d) anova(lm(y ~ x, d), lm(y ~ x + kind, d))[2, ])
d2 <- mitml::testModels(
  lapply(frames, function(d) lm(y ~ x + kind, d)), lapply(frames, function(d) lm(y ~ x, d)),
  method = "D2", use = "wald"
)$test
pearson <- chisq.test(d$kind, d$grade)
out$none <- list(
  pearson = list(statistic = pearson$statistic[[1]] / 6, df1 = 6, p_value = pearson$p.value),
  anova = with(anovas[[1]], f_test(F, Df, Res.Df)),
  d2_of_f = list(statistic = d2[1], df1 = d2[2], riv = d2[5]),
  welch_df = t.test(y ~ area, d)$parameter[[1]],
  robust_linear = errors(sandwich::vcovHC(lm(y ~ x + kind, d), "HC1")),
  robust_logit = hc0(glm(event ~ x + kind, binomial, d, control = exact)),
  risk_ratio = hc0(glm(event ~ x + kind, poisson, d, control = exact))
)
packages <- c("survey", "sandwich", "mitml")
out$versions <- sapply(packages, function(p) as.character(packageVersion(p)), simplify = FALSE)
jsonlite::write_json(out, arguments[2], digits = I(14), auto_unbox = TRUE)
