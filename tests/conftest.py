import os

# The tests run a process on each core. Threads on top of that spin while they wait for each other,
# which makes PyTorch's small operations many times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
