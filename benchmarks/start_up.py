"""Time a new process that imports df_impute and imputes a Parquet file five times.

    python benchmarks/start_up.py survey.parquet

The first process has an empty numba cache, as after installing.
"""

import os
import subprocess
import sys
import tempfile
import time

PROGRAM = "import sys, pandas, df_impute; pandas.read_parquet(sys.argv[1]).mi.impute(m=5)[0]"

with tempfile.TemporaryDirectory() as cache:
    for label in ("first process", "second", "third"):
        start = time.perf_counter()
        command = [sys.executable, "-W", "ignore", "-c", PROGRAM, sys.argv[1]]
        subprocess.run(command, check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        print(f"{label}: {time.perf_counter() - start:.2f} s")
