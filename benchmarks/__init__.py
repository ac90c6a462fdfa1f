"""The measurements in the docs. Run each from the root: ``python -m benchmarks.speed``.

They need the `bench` extra, and find the public data sets through OPINIONLAB_DATA.
"""

import os

# Before NumPy, JAX and torch start threads of their own.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
