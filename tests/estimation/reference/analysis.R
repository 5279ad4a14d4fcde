# Pooled results from R for the cases in analysis_cases.py, which runs this script.
# Usage: Rscript analysis.R LONG.csv OUT.json DESIGN...
suppressMessages({ library(survey); library(mice) })
options(survey.lonely.psu = "adjust", warn = -1)
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
long$grade <- factor(long$grade, ordered = TRUE)
frames <- split(long, long$imputation)
exact <- glm.control(epsilon = 1e-15, maxit = 200)
ones <- rep(1, 1 + nlevels(long$grade))  # one for each parameter of an ordered model
tight <- list(reltol = 1e-12, maxit = 5000, ndeps = 1e-5 * ones)
in_place <- modifyList(tight, list(maxit = 0))

replicated <- function(prefix, ...) {
  function(d) svrepdesign(weights = ~w, repweights = d[startsWith(names(d), prefix)], data = d, ...)
}
designs <- list(
  weighted = function(d) svydesign(~1, weights = ~w, data = d),
  stratified = function(d) svydesign(~1, strata = ~stratum, fpc = ~fpc0, weights = ~w, data = d),
  clustered = function(d) svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d),
  lonely = function(d) svydesign(~psu, strata = ~split, weights = ~w, nest = TRUE, data = d),
  two_stage = function(d) {
    svydesign(~ psu + ssu, strata = ~stratum, fpc = ~ fpc1 + fpc2, nest = TRUE, data = d)
  },
  brr = replicated("brr", type = "BRR"),
  fay = replicated("fay", type = "Fay", rho = 0.5, mse = TRUE),
  jackknife = replicated("jack", type = "JK1", scale = 23 / 24),
  stratified_jackknife = replicated("jack", type = "JKn", scale = 1, rscales = rep(3 / 4, 24)),
  bootstrap = replicated("boot", type = "bootstrap"),
  sdr = replicated("sdr", type = "ACS", mse = TRUE),
  negative = replicated("signed", type = "ACS", mse = TRUE),
  factors = replicated("times", type = "bootstrap", combined.weights = FALSE),
  own_weights = function(d) {
    svydesign(~psu, strata = ~stratum, weights = ~own_w, nest = TRUE, data = d)
  },
  own_replicates = function(d) {
    times <- d[startsWith(names(d), "times")]
    svrepdesign(weights = ~own_w, repweights = times * d$own_w, data = d, type = "bootstrap")
  }
)

result <- function(fit, keep = seq_along(coef(fit))) {
  list(q = as.vector(coef(fit))[keep], u = as.vector(unlist(SE(fit)))[keep]^2)
}
by_domain <- function(s, estimator) {
  parts <- lapply(levels(s$variables$area), function(level) estimator(s[s$variables$area == level, ]))
  list(q = unlist(lapply(parts, `[[`, "q")), u = unlist(lapply(parts, `[[`, "u")))
}
is_replicated <- function(s) inherits(s, "svyrep.design")
refitted <- function(s, estimator) result(withReplicates(s, function(w, d) estimator(w / mean(w), d)))
glm_of <- function(formula, family) {
  function(s) result(do.call(svyglm, list(formula, design = s, family = family, control = exact)))
}
# nnet and polr search by BFGS, which stops a little short of the maximum.
# One Newton step with their own Hessian closes that gap, and they are then evaluated there.
multinomial_scores <- function(fit, d) {
  residual <- (nnet::class.ind(d$kind) - fitted(fit))[, -1]
  do.call(cbind, lapply(asplit(residual, 2), function(r) c(r) * cbind(1, d$x, d$z)))
}
multinomial_fit <- function(w, d) {
  d$case_weight <- w
  search <- function(...) nnet::multinom(kind ~ x + z, d, weights = case_weight, trace = FALSE, Hess = TRUE, ...)
  fit <- search(reltol = 1e-16, abstol = 0, maxit = 5000)
  best <- c(t(coef(fit))) + vcov(fit) %*% colSums(w * multinomial_scores(fit, d))
  search(Wts = c(rbind(0, cbind(0, matrix(best, 3)))), maxit = 0)
}
ordered_fit <- function(w, d, method) {
  d$case_weight <- w
  search <- function(...) MASS::polr(grade ~ x + z, d, weights = case_weight, method = method, Hess = TRUE, ...)
  fit <- search(control = tight)
  y <- as.integer(d$grade)
  edge <- function(shift) c(-Inf, fit$zeta, Inf)[y + shift] - fit$lp
  cdf <- if (method == "probit") pnorm else plogis
  density <- if (method == "probit") dnorm else dlogis
  pull <- function(shift) w * density(edge(shift)) / (cdf(edge(1)) - cdf(edge(0)))
  score <- c(
    colSums((pull(0) - pull(1)) * cbind(d$x, d$z)),
    head(rowsum(pull(1), y), -1) - tail(rowsum(pull(0), y), -1)
  )
  search(start = c(c(coef(fit), fit$zeta) + vcov(fit) %*% score), control = in_place)
}
negative_binomial_fit <- function(w, d) {
  d$case_weight <- w
  MASS::glm.nb(count ~ x + z, d, weights = case_weight, control = glm.control(1e-12, 100))
}
ordered_of <- function(method) {
  function(s) {
    if (is_replicated(s)) {
      return(refitted(s, function(w, d) with(ordered_fit(w, d, method), c(coefficients, zeta))))
    }
    best <- ordered_fit(weights(s) / mean(weights(s)), s$variables, method)
    start <- c(coef(best), best$zeta[1], log(diff(best$zeta)))
    fit <- svyolr(grade ~ x + z, s, start = start, method = method, control = in_place)
    list(q = coef(fit), u = diag(vcov(fit)))
  }
}

design_based <- list(
  mean = function(s) result(svymean(~ y + x, s)),
  mean_by = function(s) result(svyby(~y, ~area, s, svymean)),
  mean_where = function(s) result(svymean(~y, subset(s, x > 0))),
  total = function(s) result(svytotal(~ y + kind, s)),
  total_by = function(s) result(svyby(~y, ~area, s, svytotal)),
  proportion = function(s) result(svymean(~kind, s)),
  proportion_by = function(s) by_domain(s, function(part) result(svymean(~kind, part))),
  quantile = function(s) result(svyquantile(~y, s, c(0.25, 0.5), df = degf(s))),
  quantile_by = function(s) {
    by_domain(s, function(part) result(svyquantile(~y, part, 0.5, df = degf(s))))
  },
  corr = function(s) {
    s <- update(s, xx = x * x, yy = y * y, xy = x * y)
    moments <- svymean(~ x + y + xx + yy + xy, s, return.replicates = TRUE)
    result(svycontrast(moments, quote(
      log((sqrt((xx - x^2) * (yy - y^2)) + xy - x * y) / (sqrt((xx - x^2) * (yy - y^2)) - xy + x * y)) / 2
    )))
  },
  gaussian = glm_of(y ~ x * z + kind, gaussian()),
  gaussian_by = function(s) by_domain(s, glm_of(y ~ x, gaussian())),
  logit = glm_of(event ~ x + kind, quasibinomial()),
  probit = glm_of(event ~ x + z, quasibinomial("probit")),
  poisson = glm_of(count ~ x + offset(z / 4), quasipoisson()),
  negative_binomial = function(s) {
    if (is_replicated(s)) return(refitted(s, function(w, d) coef(negative_binomial_fit(w, d))))
    theta <- negative_binomial_fit(weights(s) / mean(weights(s)), s$variables)$theta
    glm_of(count ~ x + z, MASS::negative.binomial(theta))(s)
  },
  ordered_logit = ordered_of("logistic"),
  ordered_probit = ordered_of("probit"),
  multinomial = function(s) {
    if (is_replicated(s)) return(refitted(s, function(w, d) c(t(coef(multinomial_fit(w, d))))))
    # survey has no multinomial model: nnet fits it, and survey gives the variance of its scores.
    d <- s$variables
    fit <- multinomial_fit(weights(s) / mean(weights(s)), d)
    influence <- multinomial_scores(fit, d) %*% vcov(fit) / mean(weights(s))
    list(q = c(t(coef(fit))), u = diag(vcov(svytotal(influence, s))))
  }
)

pooled <- function(results, dfcom) {
  q <- do.call(rbind, lapply(results, `[[`, "q"))
  u <- do.call(rbind, lapply(results, `[[`, "u"))
  terms <- lapply(seq_len(ncol(q)), function(j) pool.scalar(q[, j], u[, j], n = dfcom + 1, k = 1))
  each <- function(name) I(sapply(terms, `[[`, name))
  list(estimate = each("qbar"), std_error = sqrt(each("t")), df = each("df"))
}
as_test <- function(test) as.list(setNames(c(test$test), c("statistic", "df1", "df2", "p_value", "riv")))

under_design <- function(name) {
  all <- lapply(frames, designs[[name]])
  dfcom <- degf(all[[1]])
  run <- function(estimator) pooled(lapply(all, estimator), dfcom)
  if (name == "negative") {  # R's regressions refuse negative weights
    return(lapply(design_based[seq_len(match("corr", names(design_based)))], run))
  }
  out <- lapply(design_based, run)
  fits <- lapply(all, function(s) svyglm(y ~ x + kind, s))
  kinds <- paste0("`kind", levels(long$kind)[-1], "`")
  out$D1 <- as_test(mitml::testConstraints(
    qhat = sapply(fits, coef), uhat = simplify2array(lapply(fits, vcov)), constraints = kinds
  ))
  # Intervals of a proportion, in the first frame alone.
  for (method in c("xlogit", "beta", "wilson")) {
    out[[method]] <- c(confint(svyciprop(~event, all[[1]], method = method, df = dfcom)))
  }
  out
}

# mitml has no D3 for glm, and mice's estimates the intercept anew at the pooled coefficients.
meng_rubin <- function(full, null) {
  deviances <- function(fits) {
    beta <- rowMeans(sapply(fits, coef))
    at_mean <- function(f) -2 * sum(dbinom(f$y, 1, plogis(model.matrix(f) %*% beta), log = TRUE))
    c(own = mean(sapply(fits, deviance)), shared = mean(sapply(fits, at_mean)))
  }
  d <- deviances(null) - deviances(full)
  m <- length(full)
  k <- length(coef(full[[1]])) - length(coef(null[[1]]))
  t <- k * (m - 1)
  r <- (m + 1) * (d[["own"]] - d[["shared"]]) / t
  statistic <- d[["shared"]] / (k * (1 + r))
  df <- 4 + (t - 4) * (1 + (1 - 2 / t) / r)^2
  c(statistic, k, df, pf(statistic, k, df, lower.tail = FALSE), r)
}

without_design <- function() {
  fit <- function(model) lapply(frames, model)
  table <- function(fits) {
    p <- pool(fits)
    s <- summary(p, conf.int = TRUE)
    lapply(list(
      estimate = s$estimate, std_error = s$std.error, df = s$df, p_value = s$p.value,
      conf_low = s$conf.low, conf_high = s$conf.high,
      riv = p$pooled$riv, lambda = p$pooled$lambda, fmi = p$pooled$fmi
    ), I)
  }
  full <- fit(function(d) lm(y ~ x * z + kind, d))
  null <- fit(function(d) lm(y ~ x * z, d))
  logit <- fit(function(d) glm(event ~ x + kind, binomial, d, control = exact))
  logit_null <- fit(function(d) glm(event ~ x, binomial, d, control = exact))
  glm_table <- function(formula, family) table(fit(function(d) glm(formula, family, d, control = exact)))
  polr_table <- function(method) {
    table(fit(function(d) ordered_fit(rep(1, nrow(d)), d, method)))
  }
  ratio <- function(a, b, ...) as_test(mitml::testModels(a, b, ...))
  r_squared <- function(adjusted) c(pool.r.squared(as.mira(full), adjusted))[1:3]
  list(
    mean = table(fit(function(d) lm(y ~ 1, d))),
    mean_where = table(fit(function(d) lm(y ~ 1, d[d$z > 0, ]))),
    gaussian = table(full),
    logit = table(logit),
    probit = glm_table(event ~ x + z, binomial("probit")),
    poisson = glm_table(count ~ x + offset(z / 4), poisson()),
    negative_binomial = table(fit(function(d) negative_binomial_fit(rep(1, nrow(d)), d))),
    ordered_logit = polr_table("logistic"),
    ordered_probit = polr_table("probit"),
    multinomial = table(fit(function(d) multinomial_fit(rep(1, nrow(d)), d))),
    D1 = ratio(full, null, method = "D1", df.com = df.residual(full[[1]])),
    D2 = ratio(full, null, method = "D2", use = "likelihood"),
    D3 = ratio(full, null, method = "D3"),
    D4 = ratio(full, null, method = "D4", data = mitml::as.mitml.list(frames), ariv = "default"),
    logit_D3 = as_test(list(test = meng_rubin(logit, logit_null))),
    r_squared = r_squared(FALSE),
    adjusted_r_squared = r_squared(TRUE)
  )
}

panel <- function() {
  sapply(c(fixed = "within", random = "random"), simplify = FALSE, function(model) {
    fits <- lapply(frames, function(d) plm::plm(y ~ x + z + kind, d, index = c("person", "wave"), model = model))
    pooled(lapply(fits, function(f) list(q = coef(f), u = diag(vcov(f)))), df.residual(fits[[1]]))
  })
}

out <- sapply(arguments[-(1:2)], simplify = FALSE, function(name) {
  switch(name, none = without_design(), panel = panel(), under_design(name))
})
packages <- c("survey", "mice", "mitml", "plm", "MASS", "nnet")
out$versions <- sapply(packages, function(p) as.character(packageVersion(p)), simplify = FALSE)
jsonlite::write_json(out, arguments[2], digits = I(14), auto_unbox = TRUE, pretty = TRUE)
