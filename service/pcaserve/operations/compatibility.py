"""Which options and operations go with which kind of model. docs/choosing.md shows this table."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from pcaserve.errors import Invalid, InvalidRow
from pcaserve.operations.description import Facts
from pcaserve.operations.options import FitOptions, MapOptions
from pcaserve.pca.recipe import DetectorName

Kind: TypeAlias = Literal["dense", "sparse", "kernel"]


@dataclass(frozen=True)
class _Abilities:
    detectors: tuple[DetectorName, ...]  # the default first
    features: frozenset[str]


def _abilities(detectors: tuple[DetectorName, ...], *features: str) -> _Abilities:
    return _Abilities(detectors, frozenset(features))


_LINEAR = ("zca", "mle", "solver", "log_likelihood", "covariance")
_TABLE: dict[Kind, _Abilities] = {
    "dense": _abilities(
        ("weighted", "reconstruction", "none"),
        *_LINEAR,
        *("gaps", "causes", "temporal", "robust", "update", "onnx"),
    ),
    "sparse": _abilities(("reconstruction", "none"), *_LINEAR, "uncentred"),
    "kernel": _abilities(("reconstruction", "none")),
}

# What each feature is called, why a kind may lack it, and what to do instead.
_REFUSALS = {
    "gaps": "fill gaps, as it keeps no covariance to fill them from. Send a value",
    "causes": "name causes, as it keeps no covariance to rank the columns by. Compare each row "
    "with its reconstruction (include=reconstruction)",
    "temporal": "be temporal, which needs detector=weighted. Drop temporal",
    "robust": "be robust, which needs the weighted detector's screening. Drop robust, and remove "
    "outlying rows beforehand",
    "update": "be updated, as it keeps no summary of its rows. Fit again on all rows, or use "
    "calibrate to renew the limits",
    "onnx": "be exported as ONNX. Export it without format, for another pcaserve to import",
    "zca": "use whiten=zca, as its components do not lie among the columns. Use whiten=true",
    "mle": "use n_components=mle, which assumes normal noise in the columns. Give a count, a "
    "fraction or elbow",
    "solver": "be given a solver, as it has only one. Drop solver; n_landmarks sets its cost",
    "log_likelihood": "give a log-likelihood, as it defines no density. Use reconstruction_error",
    "covariance": "give a covariance, as it has none over the columns. Drop include",
    "uncentred": "use center=false, as it is always centred. Drop center",
}
_NAMES: dict[Kind, str] = {
    "dense": "A dense model (sparse=false)",
    "sparse": "A sparse model (an npz body, or center=false)",
    "kernel": "A kernel model",
}
_KERNELS_OF = {
    "gamma": ("rbf", "poly"),
    "n_landmarks": ("rbf", "poly"),
    "degree": ("poly",),
    "coef0": ("poly",),
}
_METHOD_OF = {"perplexity": "tsne", "n_neighbors": "umap", "min_dist": "umap"}


def kind_of(options: FitOptions) -> Kind:
    """Final once the options are settled. Until then, "dense" can still turn out "sparse"."""
    if options.kernel != "linear":
        return "kernel"
    return (
        "sparse" if (not options.center if options.sparse is None else options.sparse) else "dense"
    )


def default_detector(options: FitOptions) -> DetectorName:
    return _TABLE[kind_of(options)].detectors[0]


def settle(options: FitOptions, sparse_body: bool) -> FitOptions:
    """A fit's options, checked, with the defaults that depend on the kind of model filled in."""
    sparse = (sparse_body or not options.center) if options.sparse is None else options.sparse
    options = options.model_copy(update={"sparse": sparse})
    # Truncated SVD is of the matrix as it is.
    defaults: dict[str, object] = {
        "detector": default_detector(options),
        "standardize": options.center,
    }
    # Identity covariance needs every direction, and the plain error needs one left over.
    if options.whiten == "zca" and not sparse and options.detector != "reconstruction":
        defaults["n_components"] = "all"
    unset = defaults.keys() - options.model_fields_set
    options = options.model_copy(update={name: defaults[name] for name in unset})
    check_fit(options)
    return options


def check_fit(options: FitOptions) -> None:
    kind = kind_of(options)
    asked = {
        "temporal": options.temporal,
        "robust": options.robust,
        "zca": options.whiten == "zca",
        "mle": options.n_components == "mle",
        "solver": options.solver != "auto",
        "uncentred": not options.center,
    }
    require(kind, *(feature for feature, wanted in asked.items() if wanted))
    for name, kernels in _KERNELS_OF.items():
        if getattr(options, name) is not None and options.kernel not in kernels:
            raise _incompatible(
                f"{name} has no meaning for kernel={options.kernel}. "
                f"Drop it, or add kernel={' or kernel='.join(kernels)}."
            )
    if kind == "kernel" and options.sparse:
        raise _incompatible(
            "A kernel model needs dense rows. Add sparse=false to read the matrix as dense, or "
            "fit a linear model and then a kernel model on its scores."
        )
    detectors = _TABLE[kind].detectors
    if options.detector not in detectors:
        raise _incompatible(
            f"{_NAMES[kind]} cannot use detector={options.detector}, which needs the columns' "
            f"covariance. Use {' or '.join(detectors)}."
        )
    if options.temporal and options.detector != "weighted":
        raise _incompatible(
            f"temporal=true needs detector=weighted, as detector={options.detector} does not "
            "look at past rows. Drop one of the two."
        )


def check_map(options: MapOptions) -> None:
    for name, method in _METHOD_OF.items():
        if getattr(options, name) is not None and options.method != method:
            raise _incompatible(
                f"{name} has no meaning for method={options.method}. "
                f"Drop it, or use method={method}."
            )


def check_update(options: FitOptions) -> None:
    require(kind_of(options), "update")
    if options.robust:
        raise _incompatible(
            "A robust fit cannot be updated, as new rows change which old rows are outlying. "
            "Fit again on all rows, or use calibrate to renew the limits."
        )


def check_onnx(facts: Facts) -> None:
    require(kind_of(facts.options), "onnx")
    if facts.options.temporal:
        raise _incompatible(
            "A temporal model cannot be exported as ONNX, as the graph keeps no state between "
            "calls. Fit a version without temporal."
        )


def check_gaps(kind: Kind, rows: Any) -> None:
    """`rows` is a dense block or a CSR array."""
    if "gaps" not in _TABLE[kind].features:
        in_rows, in_columns = (rows != rows).nonzero()
        if len(in_rows):
            detail = f"Column {in_columns[0] + 1} is missing. {_refusal(kind, 'gaps')}"
            raise InvalidRow("missing_values", detail, int(in_rows[0]))


def require(kind: Kind, *features: str) -> None:
    """Refuse what this kind lacks. What is not in the table, every kind has."""
    for feature in features:
        if feature in _REFUSALS and feature not in _TABLE[kind].features:
            raise _incompatible(_refusal(kind, feature))


def _refusal(kind: Kind, feature: str) -> str:
    return f"{_NAMES[kind]} cannot {_REFUSALS[feature]}."


def _incompatible(detail: str) -> Invalid:
    return Invalid("incompatible_options", detail)
