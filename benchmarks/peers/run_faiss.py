"""Prints the seconds that FAISS's flat index takes for the neighbours of a .npy file's rows."""

import sys
import time

import faiss
import numpy as np

rows, start = np.load(sys.argv[1]), time.perf_counter()
index = faiss.IndexFlatL2(rows.shape[1])
index.add(rows)
index.search(rows, int(sys.argv[2]))
print(time.perf_counter() - start)
