# Pooled results from R for the cases in effects_cases.py, which runs this script.
# Usage: Rscript effects.R LONG.csv OUT.json DESIGN...
suppressMessages({ library(survey); library(survival); library(marginaleffects) })
options(survey.lonely.psu = "adjust", warn = -1, marginaleffects_safe = FALSE)
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
long$grade <- factor(long$grade, ordered = TRUE)
frames <- split(long, long$imputation)
exact <- glm.control(epsilon = 1e-14, maxit = 200)

# The designs are those of analysis.R.
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
for (line in parse(file.path(here, "analysis.R"))) {
  if (deparse(line[[2]])[1] %in% c("replicated", "designs")) eval(line)
}

result <- function(fit) list(q = as.vector(coef(fit)), u = as.vector(diag(as.matrix(vcov(fit)))))
joined <- function(...) Map(c, ...)
rubin <- function(results) {
  q <- do.call(cbind, lapply(results, `[[`, "q"))
  u <- do.call(cbind, lapply(results, `[[`, "u"))
  list(q = rowMeans(q), u = rowMeans(u) + (1 + 1 / ncol(q)) * apply(q, 1, var))
}

# Any statistic of the weights: by replicates, or by its numerical derivative in each weight.
derivatives <- new.env()
under <- function(s, statistic) {
  if (inherits(s, "svyrep.design")) return(result(withReplicates(s, statistic)))
  w <- weights(s)
  key <- paste(deparse(substitute(statistic)), sum(w), s$variables$imputation[1])
  if (is.null(derivatives[[key]])) {
    moved <- function(i, step) statistic(replace(w, i, w[i] * (1 + step)), s$variables)
    derivatives[[key]] <- t(sapply(seq_along(w), function(i) (moved(i, 1e-3) - moved(i, -1e-3)) / (2e-3 * w[i])))
  }
  list(q = statistic(w, s$variables), u = result(svytotal(derivatives[[key]], s))$u)
}

logit_margins <- function(w, d) {
  terms <- ~ kind * x + I(x^2) + z
  beta <- glm.fit(model.matrix(terms, d), d$event, w / mean(w), family = quasibinomial(), control = exact)$coefficients
  predictor <- function(name, value) {
    d[[name]][] <- value
    c(model.matrix(terms, d) %*% beta)
  }
  mean_at <- function(name, value) weighted.mean(plogis(predictor(name, value)), w)
  kinds <- sapply(c("a", "b", "c"), mean_at, name = "kind", USE.NAMES = FALSE)
  per_unit <- predictor("x", d$x + 0.5) - predictor("x", d$x - 0.5)  # exact for a parabola
  slope <- weighted.mean(dlogis(predictor("x", d$x)) * per_unit, w)
  c(kinds, kinds[-1] - kinds[1], log(kinds[-1] / kinds[1]), mean_at("x", -1), mean_at("x", 1), slope)
}
linear_margins_by_area <- function(w, d) {
  as.vector(sapply(levels(d$area), function(level) {
    own <- w * (d$area == level)
    beta <- lm.wfit(model.matrix(~ kind + z, d), d$y, own)$coefficients
    unname(beta[1] + c(0, beta[2:3]) + beta[4] * weighted.mean(d$z, own))
  }))
}
survival_by_area <- function(w, d) {
  as.vector(sapply(levels(d$area), function(level) {
    own <- w * (d$area == level)
    curve <- survfit(Surv(time, event) ~ 1, d[own > 0, ], weights = own[own > 0], se.fit = FALSE)
    summary(curve, times = c(3, 6), extend = TRUE)$surv
  }))
}
on_log_log <- function(r) list(q = log(-log(r$q)), u = r$u / (r$q * log(r$q))^2)
from_log_log <- function(r) list(q = exp(-exp(r$q)), u = r$u * (exp(-exp(r$q)) * exp(r$q))^2)

# With replicates, svycoxph finds the columns only for a formula that it evaluates itself.
cox <- function(formula, s) result(do.call(svycoxph, list(str2lang(deparse(formula)), design = s)))
under_a_design <- list(
  cox = function(s) cox(Surv(time, event) ~ x * z + kind, s),
  cox_strata = function(s) cox(Surv(time, event) ~ x + z + strata(kind), s),
  cox_by = function(s) {
    domains <- lapply(levels(long$area), function(level) s[s$variables$area == level, ])
    do.call(joined, lapply(domains, cox, formula = Surv(time, event) ~ x))
  },
  survival = function(s) {
    found <- under(s, survival_by_area)
    curves <- lapply(levels(long$area), function(level) {
      do.call(svykm, list(Surv(time, event) ~ 1, s[s$variables$area == level, ]))
    })
    stopifnot(all.equal(found$q, as.vector(sapply(curves, function(k) k$surv[findInterval(c(3, 6), k$time)]))))
    on_log_log(found)
  },
  logit_margins = function(s) under(s, logit_margins),
  linear_margins_by = function(s) under(s, linear_margins_by_area)
)

# marginaleffects takes the covariates as fixed.
marginal <- function(fit, ...) {
  step <- list("fdcenter", eps = 1e-5)
  tables <- list(
    avg_predictions(fit, variables = "area", numderiv = step, ...),
    avg_comparisons(fit, variables = "area", numderiv = step, ...),
    avg_comparisons(fit, variables = "area", comparison = "lnratioavg", numderiv = step, ...)
  )
  do.call(joined, lapply(tables, function(each) list(q = each$estimate, u = each$std.error^2)))
}
of_glm <- function(formula, family) {
  function(d) marginal(do.call(glm, list(formula, family, d, control = exact)), type = "response")
}
without_a_design <- list(
  cox = function(d) result(coxph(Surv(time, event) ~ x * z + kind, d)),
  cox_strata = function(d) result(coxph(Surv(time, event) ~ x + z + strata(kind), d)),
  survival = function(d) {
    found <- summary(survfit(Surv(time, event) ~ area, d), times = c(3, 6))
    on_log_log(list(q = found$surv, u = found$std.err^2))
  },
  fixed_gaussian = of_glm(y ~ area * x + z, gaussian()),
  fixed_logit = of_glm(event ~ area * x + z, binomial()),
  fixed_probit = of_glm(event ~ area * x + z, binomial("probit")),
  fixed_poisson = of_glm(count ~ area * x + offset(z / 4), poisson())
)
with_psus <- list(fixed_logit = function(s) {
  fit <- do.call(svyglm, list(event ~ area * x + z, s, family = quasibinomial(), control = exact))
  do.call(marginal, list(fit, newdata = s$variables, wts = "w", type = "response"))
})

pooled <- function(cases, inputs) {
  lapply(setNames(nm = names(cases)), function(name) {
    found <- rubin(lapply(inputs, cases[[name]]))
    if (name == "survival") found <- from_log_log(found)
    list(estimate = I(found$q), std_error = I(sqrt(found$u)))
  })
}
results <- lapply(setNames(nm = arguments[-(1:2)]), function(name) {
  if (name == "none") return(pooled(without_a_design, frames))
  pooled(c(under_a_design, if (name == "clustered") with_psus), lapply(frames, designs[[name]]))
})
jsonlite::write_json(results, arguments[2], digits = 11)
