# Makes release.json, by the recipe of the manual. In this folder:
#   python -c "import df_impute as d; i = d.load('format_1_pandas.dfi'); i.write('r.dta'); i.write('r.sav')"
#   Rscript release.R && rm r.dta r.sav
library(haven)
pooled <- function(long) {
  long <- zap_missing(long)
  long[] <- lapply(long, function(x) {
    if (is.labelled(x) && all(na.omit(x) %in% attr(x, "labels"))) droplevels(as_factor(x)) else zap_labels(x)
  })
  imp <- mice::as.mids(as.data.frame(long), .imp = names(long)[1], .id = "mi_id")
  polr <- summary(mice::pool(with(imp, MASS::polr(health ~ age + sex, Hess = TRUE))))

  frames <- mitools::imputationList(mice::complete(imp, "all"))
  design <- survey::svydesign(~area, strata = ~region, weights = ~w, nest = TRUE, data = frames)
  mean <- mitools::MIcombine(with(design, survey::svymean(~pay, na.rm = TRUE)))
  list(polr = polr$estimate, mean = c(coef(mean), sqrt(vcov(mean))))
}
results <- list(dta = pooled(read_dta("r.dta")), sav = pooled(read_sav("r.sav")))
jsonlite::write_json(results, "release.json", digits = NA)
