# Writes table_one.json. Run from the top of the project: Rscript tests/tables/table_one.R
suppressMessages({ library(survey); library(jsonlite) })
data <- subset(read.csv("tests/estimation/reference/analysis.csv"), imputation == min(imputation))
data$stratum <- data$row %/% 40
data$psu <- data$row %/% 10
data$untied <- data$y + data$row / 1e6
data$one <- 1
design <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = data)
unweighted <- svydesign(~psu, strata = ~stratum, weights = ~one, nest = TRUE, data = data)
describe <- function(part) list(
  mean = unname(coef(svymean(~x, part))),
  sd = sqrt(as.numeric(svyvar(~x, part))),
  quartiles = as.numeric(unlist(svyquantile(~y, part, c(0.5, 0.25, 0.75), ci = FALSE))),
  shares = unname(coef(svymean(~factor(kind), part))))
write_json(list(
  groups = list(describe(design), describe(subset(design, event == 0)),
                describe(subset(design, event == 1))),
  t = unname(svyttest(x ~ event, design)$statistic),
  # R averages the ranks of ties without their weights, so weights and ties are tried in turn.
  rank_t = unname(svyranktest(untied ~ event, design)$statistic),
  tied_rank_t = unname(svyranktest(count ~ event, unweighted)$statistic),
  rao_scott_p = unname(svychisq(~kind + event, design)$p.value)
), "tests/tables/table_one.json", digits = 12, auto_unbox = TRUE)
