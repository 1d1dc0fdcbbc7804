"""crowd-kit's Dawid-Skene with its defaults, for panels.py, in its own environment.

It reads a long table as CSV, and writes the answers and the least CPU time as JSON.
"""

import json
import sys
import time

import pandas as pd
from crowdkit.aggregation import DawidSkene

table, times = pd.read_csv(sys.stdin, dtype=str), []
for _ in range(int(sys.argv[1])):
    start = time.process_time()
    answers = DawidSkene().fit_predict(table)
    times.append(time.process_time() - start)
json.dump({"answers": answers.to_dict(), "seconds": min(times)}, sys.stdout)
