"""Speed, memory and detection figures, measured beside other software. See README.md."""

import os

# As the service sets it for its fits, and before BLAS loads. In process, scikit-learn gains too.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
