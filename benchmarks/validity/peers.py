"""R's mice as a method in a study. One R process serves all runs."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.validity.study import M, arrays

_SERVER = """
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  a <- strsplit(line, "\\t")[[1]]; d <- read.csv(a[1], check.names = FALSE)
  kinds <- strsplit(a[2], "")[[1]]; names(d) <- paste0("v", seq_along(d))
  for (j in which(kinds != "n")) d[[j]] <- factor(d[[j]], ordered = kinds[j] == "o")
  sweeps <- if (sum(colSums(is.na(d)) > 0) > 1) 5 else 1
  imp <- mice::mice(d, m = as.integer(a[5]), method = a[3], maxit = sweeps,
                    seed = as.integer(a[4]), printFlag = FALSE)
  write.csv(mice::complete(imp, "long")[names(d)], a[1], row.names = FALSE)
  cat("done\\n"); flush(stdout())
}
"""


@cache
def _server():
    folder = tempfile.TemporaryDirectory()
    (program := Path(folder.name, "serve.R")).write_text(_SERVER)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(["Rscript", program], text=True, **pipes), folder


class Mice:
    def __init__(self, method):
        self.method = method

    def complete(self, holes, seed):
        process, folder = _server()
        path = Path(folder.name, "data.csv")
        pd.DataFrame(arrays(holes)).to_csv(path, index=False)
        kinds = "".join("n" if t != "category" else "o" if t.ordered else "u" for t in holes.dtypes)
        print(path, kinds, self.method, seed, M, sep="\t", file=process.stdin, flush=True)
        if process.stdout.readline() != "done\n":
            raise RuntimeError("R stopped.")
        stacked = pd.read_csv(path).to_numpy(float).reshape(M, len(holes), -1)
        return [dict(zip(holes, frame.T, strict=True)) for frame in stacked]
