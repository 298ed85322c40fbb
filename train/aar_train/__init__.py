"""Models, training, quantisation and validation."""

import os
import sys

# On macOS torch and LightGBM each load a copy of OpenMP, which are reported to crash each other's worker threads
# (pytorch issue 191933). With one thread there are none; folds still run side by side, in processes.
if sys.platform == "darwin":
    os.environ["OMP_NUM_THREADS"] = "1"
