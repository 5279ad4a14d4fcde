# rpart's guesses under Podolsky's loss matrix, read both ways. ordinal_study.py runs this script.
# Usage: Rscript ordinal_rpart.R DATA.csv, with the columns y, hidden and the predictors.
library(rpart)
d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
d$y <- factor(d$y)
known <- d[d$hidden == 0, names(d) != "hidden"]
hidden <- d[d$hidden == 1, ]
n <- c(table(known$y))
printed <- abs(outer(seq_along(n), seq_along(n), "-")) * outer(1 / n, sum(n) - n)
losses <- list("rows true" = printed, "columns true" = t(printed))
for (reading in names(losses)) {
  tree <- rpart(y ~ ., known, parms = list(loss = losses[[reading]]), xval = 0)
  guess <- predict(tree, hidden, type = "class")
  shares <- sprintf("%.2f", prop.table(table(guess)))
  cat(sprintf("rpart, %-13s error rate %.3f, shares", reading, mean(guess != hidden$y)), shares, "\n")
}
