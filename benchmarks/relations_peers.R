# Rscript relations_peers.R PEER IN.csv OUT.csv M SEED: impute, and print the CPU seconds.
# Each peer is given the true analysis model, and keeps its own numbers of iterations.
a <- commandArgs(TRUE)
d <- read.csv(a[2])
m <- as.integer(a[4])
set.seed(as.integer(a[5]))
suppressMessages({library(survival); library(smcfcs); library(lme4); library(jomo)})

by_smcfcs <- function(type, formula) {
  methods <- ifelse(colSums(is.na(d)) > 0, "norm", "")
  smcfcs(d, type, formula, methods, m = m)$impDatasets
}
by_jomo <- function() {
  d$school <- factor(d$school)
  long <- jomo.lmer(y ~ x + (1 + x | school), d, nimp = m, output = 0)
  split(long, long$Imputation)[-1]
}
took <- system.time(invisible(capture.output(frames <- suppressWarnings(switch(a[1],
  product = by_smcfcs("lm", "y ~ x1 * x2 + z"),
  cox = by_smcfcs("coxph", "Surv(time, died) ~ x + z"),
  slopes = by_jomo()
)))))
write.csv(do.call(rbind, frames), a[3], row.names = FALSE)
cat(took[["user.self"]] + took[["sys.self"]])
