"""Time every public verb and imputation method, from pandas and from polars, on awkward inputs.

    python -m benchmarks.verbs [--data FOLDER]
    python -m benchmarks.verbs --shapes levels groups --grow levels --calls "mean|regress" --full

FOLDER holds cchs2012_mh.parquet. `verbs_shapes` has the inputs, and `verbs_calls` the calls. Times
are CPU seconds on one thread, of one call, with everything compiled. Memory is the rise of the
resident set during the call, which takes Linux to measure. The exit status is 1 if a call fails or
passes the time limit, or if a public verb has no call.

The table gives the slower of the two libraries. "polars ÷ pandas" is the ratio that is furthest
from 1 on any shape. The last three columns compare ten times the rows with the base size, from
pandas: the ratios of time and memory, and the megabytes at the larger size. `impute` runs one sweep
of m chains (5; 2 for cchs), and `impute METHOD` one sweep of one chain over three columns at most.
"""

import argparse
import ctypes
import gc
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import df_impute as dfi
from benchmarks.verbs_calls import CALLS, Inputs, uncovered
from benchmarks.verbs_shapes import GENERATED, cchs, plain

LIBRARIES = ("pandas", "polars")
QUICK = 0.1  # seconds; calls that never take longer get no row of their own
NOISE_SECONDS, NOISE_MB = 0.05, 10  # less than this makes no ratio


class Case(NamedTuple):
    shape: str
    library: str
    rows: int


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    outcome: str = ""  # or "refused", "timed out" or "failed"
    message: str = ""

    def __str__(self):
        return self.outcome or f"{self.seconds:.2f}"


class TimeUp(BaseException):
    """No `Exception`, so that no handler on the way catches it."""


def time_up(*_):
    raise TimeUp


def megabytes(key):
    return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(prepare, inputs, limit):
    start, before, ending = time.process_time(), megabytes("VmHWM"), ()
    try:
        call = prepare(inputs)
        gc.collect(1)
        ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed memory unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        start, before = time.process_time(), megabytes("VmHWM")
        signal.alarm(limit)
        call()
    except (dfi.DataError, dfi.SchemaError) as error:
        ending = "refused", str(error)
    except TimeUp:
        ending = "timed out", f"The limit is {limit} s."
    except Exception as error:
        ending = "failed", repr(error)
    signal.alarm(0)
    return Cost(time.process_time() - start, megabytes("VmHWM") - before, *ending)


def run(shape, library, names, limit):
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(shape, library, Path(folder))
        return {name: measure(CALLS[name], inputs, limit) for name in names}


def warm_up(names):
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, time_up)
    for library in LIBRARIES:
        run(plain(400), library, names, limit=0)
    gc.freeze()  # keeps the imported libraries out of the timed collections


def run_case(case, names, options):
    shape = cchs(options.data) if case.shape == "cchs" else GENERATED[case.shape](case.rows)
    if case.library == "polars" and case.shape != "plain":  # the methods see only arrays
        names = [name for name in names if not name.startswith("Survey.impute ")]
    return run(shape, case.library, names, options.limit)


def slowest(costs, shapes, rows):
    """The shape and cost of the slowest finished call, or else of a refused one."""
    found = [(c.shape, cost) for c, cost in costs.items() if c.shape in shapes and c.rows == rows]
    return max(found, key=lambda pair: (pair[1].outcome != "refused", pair[1].seconds))


def widest_ratio(pairs, field, noise):
    """Of the second cost to the first, the ratio that is furthest from 1."""
    values = [[getattr(cost, field) for cost in pair] for pair in pairs if not pair[1].outcome]
    ratios = [b / a for a, b in values if max(a, b) >= noise and min(a, b) >= noise / 20]
    return f"{max(ratios, key=lambda ratio: max(ratio, 1 / ratio)):.1f}" if ratios else ""


def table_row(costs, options):
    """One call's cells, by heading."""
    rows, row = options.rows, {}
    awkward = [shape for shape in options.shapes if shape not in ("plain", "cchs")]
    for shape in options.shapes:
        if options.full or shape not in awkward:
            row[shape] = str(slowest(costs, [shape], rows)[1])
    if awkward and not options.full:
        row["Slowest other"] = "{1} {0}".format(*slowest(costs, awkward, rows))
    libraries = [
        (costs[c._replace(library="pandas")], x) for c, x in costs.items() if c.library == "polars"
    ]
    row["polars ÷ pandas"] = widest_ratio(libraries, "seconds", NOISE_SECONDS)
    grown = [(costs[c._replace(rows=rows)], x) for c, x in costs.items() if c.rows > rows]
    if grown:
        row["Tenfold rows: time"] = widest_ratio(grown, "seconds", NOISE_SECONDS / 10)
        row["memory"] = widest_ratio(grown, "megabytes", NOISE_MB)
        row["MB"] = f"{max(large.megabytes for _, large in grown):,.0f}"
    return row


def report(results, names, options):
    table, quick = {}, []
    for name in names:
        costs = {case: found[name] for case, found in results.items() if name in found}
        label = name.removeprefix("Survey.").replace("MultiplyImputed", "imputed")
        if options.full or any(x.seconds > QUICK or x.outcome for x in costs.values()):
            table[label] = table_row(costs, options)
        else:
            quick.append(f"`{label}`")
    if table:
        headings = list(next(iter(table.values())))
        print(f"| Call | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    for label, row in table.items():
        print(f"| `{label}` | {' | '.join(row.values())} |")
    if quick:
        print(f"\nUnder {QUICK} s in every case: {', '.join(quick)}.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="adds the shape cchs")
    parser.add_argument("--shapes", nargs="*", choices=GENERATED, default=list(GENERATED))
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument(
        "--grow",
        nargs="*",
        choices=GENERATED,
        default=["plain"],
        help="shapes to run at ten times the rows too",
    )
    parser.add_argument("--calls", default="", help="a regular expression")
    parser.add_argument("--limit", type=int, default=60, help="seconds for one call")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--full", action="store_true", help="every call, and every shape")
    options = parser.parse_args()
    options.shapes += ["cchs"] * bool(options.data)
    if not (names := [name for name in CALLS if re.search(options.calls, name)]):
        parser.error(f"No call matches {options.calls!r}.")

    cases = [Case(s, library, options.rows) for s in options.shapes for library in LIBRARIES]
    cases += [Case(s, "pandas", 10 * options.rows) for s in options.grow if s in options.shapes]
    cases.reverse()  # the longest first
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[variable] = "1"
    os.environ["MPLBACKEND"] = "Agg"
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.processes, fresh, warm_up, (names,)) as pool:
        running = {case: pool.submit(run_case, case, names, options) for case in cases}
        results = {case: future.result() for case, future in running.items()}

    report(results, names, options)
    faults = [f"No call times {verb}." for verb in uncovered()]
    for case, found in results.items():
        for name, cost in found.items():
            line = f"{name}, {case.shape} in {case.library}: {cost} after {cost.seconds:.2f} s."
            if cost.outcome == "refused" and case.library == "pandas":
                print(line, cost.message, file=sys.stderr)
            elif cost.outcome not in ("", "refused"):
                faults.append(f"{line} {cost.message}")
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
