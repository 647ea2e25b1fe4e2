"""python -m benchmarks.beyond [kernel] [sparse] [maps]: large cases through HTTP, as Markdown.

Linux only. Everything runs on one core, and times are CPU seconds, so that other load matters
little. The service's figures include the upload, the limits and storing the version. The
comparison with scikit-learn, which does none of those, is of `detector=none` in this process.
"""

import os
import re
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from threadpoolctl import threadpool_limits

from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import FLOAT64_EPSILON
from pcaserve.pca.sparse import fitting
from tests.beyond.data import npz, post_npz, ring
from tests.calls import fit, ok, post, score
from tests.servers import Server


@contextmanager
def fresh_server():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder).start()
        server.http.timeout = None
        try:
            yield server
        finally:
            server.stop()


def measured(server, call, *arguments, **options):
    """A call's result, its CPU seconds, and the sum of the service's processes' peak memory."""

    def processes():
        return [psutil.Process(server.process.pid), *server.children()]

    def seconds():
        return sum(sum(each.cpu_times()[:2]) for each in processes())

    before, result = seconds(), call(server.http, *arguments, **options)
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in processes())
    peak = sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses)
    return result, seconds() - before, f"{peak * 1024 / 1e6:,.0f} MB"


def cpu_timed(call, *arguments):
    started, result = time.process_time(), call(*arguments)
    return time.process_time() - started, result


def kernel():
    random = np.random.default_rng(0)
    centre = random.normal(0, 0.1, (2000, 2))
    for n in (1000, 100_000):
        with fresh_server() as server:
            http = server.http
            _, seconds, peak = measured(server, fit, "rbf", ring(n), kernel="rbf")
            fit(http, "linear", ring(n))
            found, linear = (np.mean(score(http, m, centre)["anomaly"]) for m in ("rbf", "linear"))
            false = np.mean(score(http, "rbf", ring(50_000, seed=1))["anomaly"])
        outcome = (
            f"{found:.0%} of the centre flagged (linear: {linear:.0%}), {false:.1%} false alarms"
        )
        yield f"`rbf`, ring of {n:,} rows", seconds, peak, outcome

    mixing = random.normal(size=(4, 50))
    rows = np.tanh(random.normal(size=(120_000, 4)) @ mixing) + random.normal(0, 0.1, (120_000, 50))
    with fresh_server() as server:
        made, seconds, peak = measured(server, fit, "rbf", rows[:100_000], kernel="rbf")
        false = np.mean(score(server.http, "rbf", rows[100_000:])["anomaly"])
    outcome = f"{made['n_components']} components, {false:.1%} false alarms"
    yield "`rbf`, 100,000 × 50", seconds, peak, outcome


def sparse_case(label, matrix, k=50):
    recipe, body = Recipe(k, standardize=False, detector="none"), npz(matrix)
    theirs, oracle = cpu_timed(PCA(k, svd_solver="arpack", random_state=0).fit, matrix)
    ours, _ = cpu_timed(fitting.fit, matrix, FLOAT64_EPSILON, recipe, lambda done: None)
    with fresh_server() as server:
        reply, seconds, peak = measured(
            server, post_npz, "m/versions", body, n_components=k, standardize=False
        )
        ok(reply, 201)
        found = ok(server.http.get("/v1/models/m/parameters"))
    variances = abs(found["explained_variance"] / oracle.explained_variance_ - 1).max()
    loadings = abs(found["components"] - oracle.components_).max()
    outcome = (
        f"Components alone: {ours:.1f} s, {theirs / ours:.1f}× as fast as scikit-learn's ARPACK "
        f"({theirs:.1f} s); variances agree to {variances:.0e}, loadings to {loadings:.0e}"
    )
    return f"Sparse 100,000 × 50,000, 0.1% filled, {label}", seconds, peak, outcome


def sparse_matrices():
    shape, random = (100_000, 50_000), np.random.default_rng(0)
    yield sparse_case("evenly", sparse.random_array(shape, density=0.001, format="csr", rng=0))
    # Word frequencies fall off as 1 / rank, which spreads the spectrum out.
    frequencies, count = 1 / np.arange(20, shape[1] + 20), 5_000_000
    words = random.choice(shape[1], count, p=frequencies / frequencies.sum()).astype(np.int32)
    places = random.integers(shape[0], size=count, dtype=np.int32), words
    yield sparse_case("like text", sparse.csr_array((random.random(count), places), shape=shape))


def maps():
    digits = load_digits().data
    for method in ("tsne", "umap"):
        with fresh_server() as server:
            fit(server.http, "plain", digits, standardize=False)
            fit(server.http, "scaled", digits)
            for model, label in (("plain", "`standardize=false`"), ("scaled", "defaults")):
                reply, seconds, peak = measured(server, post, f"{model}/map", digits, method=method)
                trust = trustworthiness(digits, ok(reply)["coordinates"])
                case = f"`{method}` of the 1,797 digits, {label}"
                yield case, seconds, peak, f"Trustworthiness {trust:.3f}"


def main():
    sections = {"kernel": kernel, "sparse": sparse_matrices, "maps": maps}
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Case | CPU time | Peak memory | Result |\n|---|---|---|---|")
    with threadpool_limits(1):
        for name in sys.argv[1:] or sections:
            for case, seconds, peak, outcome in sections[name]():
                print(f"| {case} | {seconds:.1f} s | {peak} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()
