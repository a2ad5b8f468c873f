"""One row through an extreme learning machine, on one thread of NumPy's OpenBLAS. Prints the CPU seconds."""

import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

ROWS = 256


def seconds_a_row(width: int, hidden: int, classes: int, order: str) -> float:
    random = np.random.default_rng(0)
    weights = random.standard_normal((hidden, width), dtype=np.float32)
    weights = np.asfortranarray(weights) if order == "columns" else weights
    output = random.standard_normal((classes, hidden), dtype=np.float32)
    row = random.standard_normal(width, dtype=np.float32) / width
    start = time.process_time()
    for _ in range(ROWS):
        (output @ (1 / (1 + np.exp(-(weights @ row))))).argmax()
    return (time.process_time() - start) / ROWS


width, hidden, classes = map(int, sys.argv[1:])
print(min(seconds_a_row(width, hidden, classes, order) for order in ("rows", "columns")))
