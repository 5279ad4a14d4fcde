# Makes as_mids.json. In this folder:
#   python -c "import df_impute as d; print(d.load('format_1_pandas.dfi').to_long('mice').to_csv(index=False))" |
#     Rscript as_mids.R
long <- read.csv(file("stdin"), na.strings = "", stringsAsFactors = TRUE)
imp <- mice::as.mids(long)
for (i in seq_len(imp$m)) {
  given <- long[long$.imp == i, -(1:2)]
  stopifnot(isTRUE(all.equal(mice::complete(imp, i), given, check.attributes = FALSE)))
}
pooled <- summary(mice::pool(with(imp, lm(weight ~ height + smokes))))
jsonlite::write_json(
  list(columns = names(long), estimate = pooled$estimate, std_error = pooled$std.error),
  "as_mids.json", digits = NA
)
