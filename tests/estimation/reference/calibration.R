# Pooled results from R's survey for calibration_cases.py, which runs this script.
# Usage: Rscript calibration.R LONG.csv OUT.json
suppressMessages({ library(survey); library(mitools) })
options(survey.lonely.psu = "adjust", warn = -1)
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
frames <- split(long, long$imputation)

replicated <- function(prefix, ...) {
  function(d) svrepdesign(weights = ~w, repweights = d[startsWith(names(d), prefix)], data = d, ...)
}
designs <- list(
  stratified = function(d) svydesign(~1, strata = ~stratum, fpc = ~fpc0, weights = ~w, data = d),
  clustered = function(d) svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d),
  two_stage = function(d) {
    svydesign(~ psu + ssu, strata = ~stratum, fpc = ~ fpc1 + fpc2, weights = ~w, nest = TRUE, data = d)
  },
  fay = replicated("fay", type = "Fay", rho = 0.5, mse = TRUE),
  jackknife = replicated("jack", type = "JK1", scale = 23 / 24)
)

totals <- c(5600, kindb = 1700, kindc = 2000, areasouth = 2600, z = 300)
names(totals)[1] <- "(Intercept)"
calibrated <- function(...) {
  function(s) {
    if (inherits(s, "svyrep.design")) {
      return(calibrate(s, ~ kind + area + z, totals, epsilon = 1e-13, compress = FALSE, ...))
    }
    calibrate(s, ~ kind + area + z, totals, epsilon = 1e-13, ...)
  }
}
kinds <- data.frame(kind = c("a", "b", "c"), Freq = c(1900, 1700, 2000))
areas <- data.frame(area = c("north", "south"), Freq = c(3000, 2600))
cells <- cbind(expand.grid(kind = kinds$kind, area = areas$area), Freq = c(1000, 900, 1100, 900, 800, 900))
methods <- list(
  raking = calibrated(calfun = "raking"),
  linear = calibrated(calfun = "linear"),
  bounded_raking = calibrated(calfun = "logit", bounds = c(0.3, 2)),
  bounded_linear = calibrated(calfun = "linear", bounds = c(0.6, 1.6)),
  crossed = function(s) postStratify(s, ~ kind + area, cells),
  rake = function(s) rake(s, list(~kind, ~area), list(kinds, areas), list(maxit = 200, epsilon = 1e-13))
)

result <- function(fit) list(q = as.vector(coef(fit)), u = as.vector(unlist(SE(fit)))^2)
exact <- glm.control(epsilon = 1e-15, maxit = 200)
estimators <- list(
  mean = function(s) result(svymean(~ y + x, s)),
  total = function(s) result(svytotal(~y, s)),
  mean_by = function(s) result(svyby(~y, ~event, s, svymean)),
  mean_where = function(s) result(svymean(~y, subset(s, x > 0))),
  proportion = function(s) result(svymean(~ factor(grade), s)),
  quantile = function(s) result(svyquantile(~y, s, c(0.25, 0.5), df = s$design_df)),
  gaussian = function(s) result(svyglm(y ~ x + kind, s)),
  logit = function(s) result(svyglm(event ~ x, s, family = quasibinomial(), control = exact))
)

pooled <- function(fits) {
  fit <- MIcombine(lapply(fits, `[[`, "q"), lapply(fits, function(f) diag(f$u, length(f$u))))
  list(estimate = I(coef(fit)), std_error = I(sqrt(diag(as.matrix(vcov(fit))))))
}
out <- lapply(designs, function(design) {
  starts <- lapply(frames, design)
  # rake's linearisation only approximates that of calibrate, so it is compared under replicates.
  chosen <- if (inherits(starts[[1]], "svyrep.design")) methods else methods[names(methods) != "rake"]
  lapply(chosen, function(method) {
    samples <- lapply(starts, function(s) `$<-`(method(s), "design_df", degf(s)))
    lapply(estimators, function(estimator) pooled(lapply(samples, estimator)))
  })
})
jsonlite::write_json(out, arguments[2], digits = 12)
