# Writes probit.json: a data set, and two posteriors from implementations other than ours.
# Run from this folder: Rscript probit.R
suppressMessages({library(MCMCpack); library(lme4); library(jsonlite)})
set.seed(1)
school <- rep(1:20, each = 20)
d <- data.frame(school, sex = rbinom(400, 1, 0.5), mark = round(rnorm(400), 2),
                size = round(rnorm(20), 2)[school])
d$y <- with(d, as.integer(0.4 - 0.5 * sex + 0.6 * mark + 0.3 * size +
                          rnorm(20, 0, 0.7)[school] + rnorm(400) > 0))
describe <- function(draws) list(
  mean = unname(colMeans(draws)), sd = unname(apply(draws, 2, sd)),
  low = unname(HPDinterval(draws)[, 1]), high = unname(HPDinterval(draws)[, 2]),
  ess = unname(effectiveSize(draws)))

plain <- MCMCprobit(y ~ sex + mark + size, d, b0 = 0.2, B0 = 4, mcmc = 100000, seed = 1)

# lme4's likelihood, by adaptive quadrature, times our prior, under MCMCpack's Metropolis sampler.
formula <- y ~ sex + mark + size + (1 | school)
fit <- glmer(formula, d, binomial("probit"), nAGQ = 9)
deviance <- update(fit, devFunOnly = TRUE)
log_posterior <- function(p)  # p is the coefficients, then the log variance
  -deviance(c(exp(p[5] / 2), p[1:4])) / 2 - 0.01 * sum(p[1:4]^2) / 2 - p[5] - exp(-p[5])
invisible(capture.output(
  grouped <- MCMCmetrop1R(log_posterior, c(fixef(fit), -0.5), mcmc = 40000, tune = 1.1, seed = 1)))
grouped[, 5] <- exp(grouped[, 5])

write_json(list(data = as.list(d), plain = describe(plain), grouped = describe(grouped)),
           "probit.json", digits = 6)
