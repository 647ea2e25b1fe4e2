"""Flags from three libraries, each used as its documentation shows, at a nominal 1%.

Takes npz files with `history` and `live` rows, and replaces each with the flags for `live`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from process_improve.multivariate.methods import PCA as ProcessPca
from pyod.models.pca import PCA as PyodPca
from sklearn.impute import SimpleImputer

from benchmarks.peers.pipeline import FALSE_ALARM_RATE, distances, fit

_VARIANCE_KEPT = 0.95


def flag(history, live):
    # Two of the three refuse gaps, and all three need a column to vary.
    imputer = SimpleImputer().fit(history)
    varying = np.ptp(imputer.transform(history), axis=0) > 0
    history, live = (imputer.transform(rows)[:, varying] for rows in (history, live))

    pipeline = fit(history, _VARIANCE_KEPT)
    scaler, pca = pipeline
    limit = np.quantile(distances(pipeline, history)[0], 1 - FALSE_ALARM_RATE)
    process = ProcessPca(int(pca.n_components_)).fit(pd.DataFrame(scaler.transform(history)))
    found = process.diagnose(pd.DataFrame(scaler.transform(live)))
    confidence = 1 - FALSE_ALARM_RATE
    return {
        "scikit-learn": distances(pipeline, live)[0] > limit,
        "pyod": PyodPca(contamination=FALSE_ALARM_RATE).fit(history).predict(live) > 0,
        "process-improve SPE": found.spe > process.spe_limit(confidence),
        "process-improve T²": found.hotellings_t2.iloc[:, -1]
        > process.hotellings_t2_limit(confidence),
    }


warnings.simplefilter("ignore")
for path in sys.argv[1:]:
    np.savez(path, **flag(**np.load(path)))
