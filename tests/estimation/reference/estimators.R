# Results of survey and mitools for the cases in estimator_cases.py, which runs this script.
# Usage: Rscript estimators.R LONG.csv OUT.json ANALYSIS.R DESIGN...
suppressMessages({ library(survey); library(mitools) })
options(survey.lonely.psu = "adjust", warn = -1)
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
frames <- split(long, long$imputation)
# The designs are those of analysis.R.
for (line in parse(arguments[3])) {
  if (identical(line[[1]], quote(`<-`)) && deparse(line[[2]]) %in% c("replicated", "designs")) eval(line)
}

is_replicated <- function(s) inherits(s, "svyrep.design")
main_weights <- function(s) as.vector(if (is_replicated(s)) weights(s, "sampling") else weights(s))
result <- function(fit) list(q = as.vector(coef(fit)), u = as.vector(unlist(SE(fit)))^2)
in_areas <- function(estimator) {
  function(s) {
    parts <- lapply(levels(long$area), function(level) estimator(s, s$variables$area == level))
    list(q = unlist(lapply(parts, `[[`, "q")), u = unlist(lapply(parts, `[[`, "u")))
  }
}
# For what survey lacks: recompute it in each replicate, or differentiate it by each row's weight.
from_definition <- function(s, statistic) {
  if (is_replicated(s)) return(result(withReplicates(s, statistic)))
  w <- main_weights(s)
  d <- s$variables
  moved <- function(i, step) statistic(replace(w, i, w[i] + step), d)
  influence <- sapply(seq_along(w), function(i) (moved(i, 1e-3) - moved(i, -1e-3)) / 2e-3)
  list(q = statistic(w, d), u = as.vector(SE(svytotal(matrix(influence), s)))^2)
}

deviation <- function(s, inside = TRUE) {
  if (is_replicated(s)) {
    return(from_definition(s, function(w, d) {
      n <- sum(inside & d$row >= 0)
      w <- w * inside
      sqrt(weighted.mean((d$y - weighted.mean(d$y, w))^2, w) * n / (n - 1))
    }))
  }
  variance <- result(svyvar(~y, s[inside & s$variables$row >= 0, ]))
  list(q = sqrt(variance$q), u = variance$u / (4 * variance$q))
}
gini <- function(s, inside = TRUE) {
  distances <- abs(outer(s$variables$income, s$variables$income, "-"))
  from_definition(s, function(w, d) {
    w <- w * inside
    c(w %*% distances %*% w) / (2 * sum(w) * sum(w * d$income))
  })
}
quantile_of <- function(y, w, p) sort(y)[which(cumsum(w[order(y)]) >= p * sum(w) * (1 - 1e-13))[1]]
# The rate is recomputed under replicates other than the jackknife. Otherwise it is linearised,
# with Gaussian kernel densities at Silverman's bandwidth.
relative_poverty <- function(s, inside = TRUE) {
  y <- s$variables$income
  rate <- function(w, d) weighted.mean(y <= 0.6 * quantile_of(y, w, 0.5), w * inside)
  if (is_replicated(s) && !startsWith(s$type, "JK")) return(result(withReplicates(s, rate)))
  w <- main_weights(s)
  median <- quantile_of(y, w, 0.5)
  quartiles <- quantile_of(y, w, 0.75) - quantile_of(y, w, 0.25)
  spread <- min(sqrt(weighted.mean((y - weighted.mean(y, w))^2, w)), quartiles / 1.34)
  density <- function(at, v) weighted.mean(dnorm(y, at, 0.9 * spread * (sum(w)^2 / sum(w^2))^-0.2), v)
  of_median <- (weighted.mean(y <= median, w) - (y <= median)) / (sum(w) * density(median, w))
  at_fixed_line <- inside * ((y <= 0.6 * median) - rate(w)) / sum(w * inside)
  influence <- at_fixed_line + 0.6 * density(0.6 * median, w * inside) * of_median
  list(q = rate(w), u = as.vector(SE(svytotal(matrix(influence), s)))^2)
}
standard <- c(0.5, 0.3, 0.2)
standardised <- function(s, inside) {
  from_definition(s, function(w, d) {
    sum(standard * tapply(w * inside * d$y, d$kind, sum) / tapply(w * inside, d$kind, sum))
  })
}
# svystandardize post-stratifies, which survey's replicate designs do not offer in this form.
by_svystandardize <- function(s) {
  if (is_replicated(s)) return(in_areas(standardised)(s))
  result(svyby(~y, ~area, svystandardize(s, ~kind, ~area, standard), svymean))
}

cases <- list(
  ratio = function(s) result(svyratio(~y, ~income, s)),
  ratio_by = function(s) result(svyby(~y, ~area, s, svyratio, denominator = ~income)),
  std = deviation,
  std_by = in_areas(deviation),
  gini = gini,
  gini_by = in_areas(gini),
  poverty_at_line = function(s) result(svyby(~ as.numeric(income <= 3), ~area, s, svymean)),
  poverty = relative_poverty,
  poverty_by = in_areas(relative_poverty),
  standardised_by = by_svystandardize,
  crosstab = function(s) result(svymean(~ interaction(area, kind), s)),
  crosstab_columns = in_areas(function(s, inside) result(svymean(~kind, s[inside, ]))),
  contrast = function(s) {
    means <- svymean(~ y + income, s)
    result(svycontrast(means, list(quote(y / income), quote(log(y) - sqrt(income)))))
  },
  own_total = function(s) result(svytotal(~y, s)),
  own_total_by = function(s) result(svyby(~y, ~area, s, svytotal))
)
pooled <- function(results) {
  variances <- lapply(results, function(each) diag(each$u, length(each$u)))
  combined <- MIcombine(lapply(results, `[[`, "q"), variances)
  list(estimate = I(as.vector(coef(combined))), std_error = I(sqrt(diag(vcov(combined)))))
}

# These are of the first frame alone, as complete data.
first_frame <- function(s) {
  test <- svychisq(~ kind + area, s)
  effect <- function(fit) I(as.vector(deff(fit)))
  holed <- update(s, y = ifelse(row %% 7 == 0 | row < 10, NA, y))
  list(
    chisq = I(unname(c(test$statistic, test$parameter, test$p.value))),
    deff_mean = effect(svymean(~ y + income, s, deff = "replace")),
    deff_mean_by = I(sapply(levels(long$area), function(level) {
      deff(svymean(~y, s[s$variables$area == level, ], deff = "replace"))
    }, USE.NAMES = FALSE)),
    deff_proportion = effect(svymean(~kind, s, deff = "replace")),
    deff_total = effect(svytotal(~ y + kind, s, deff = "replace")),
    complete_cases = I(with(result(svymean(~ y + x, holed, na.rm = TRUE)), c(q, sqrt(u))))
  )
}

out <- sapply(arguments[-(1:3)], simplify = FALSE, function(name) {
  all <- lapply(frames, designs[[name]])
  c(lapply(cases, function(estimator) pooled(lapply(all, estimator))), first_frame(all[[1]]))
})
out$versions <- list(survey = as.character(packageVersion("survey")))
jsonlite::write_json(out, arguments[2], digits = I(12), auto_unbox = TRUE)
