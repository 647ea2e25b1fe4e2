"""The options of each operation, and how they are read from text."""

import dataclasses
import typing
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pcaserve.errors import Invalid, quote, suggestion
from pcaserve.pca.recipe import DetectorName, KernelName, Recipe, SolverName, Whitening
from pcaserve.pca.results import Extra, Question

MAX_CAUSES = 100
MAX_MAP_SCORES = 50
# Kernels and large sparse matrices can need thousands of components for the default fraction.
_DEFAULT_MOST_COMPONENTS = 100

_Count = Annotated[int, Field(ge=1, le=1_000_000)]
_Fraction = Annotated[float, Field(gt=0, lt=1)]
_Rate = Annotated[float, Field(ge=1e-9, le=0.5)]
_Seed = Annotated[int, Field(ge=0, lt=2**32)]
_Tag = Annotated[str, Field(pattern=r"^[^:]+:", max_length=256)]
_RATE = "The share of normal rows that may be flagged."


class Options(BaseModel):
    """The base of all options. On its own, it stands for an operation that takes none."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    noun: ClassVar[str] = "option"


class Notes(Options):
    description: str = Field("", max_length=2000, description="Free text, kept with the version.")
    tag: tuple[_Tag, ...] = Field((), max_length=64, description="A `key:value` pair.")


class FitOptions(Notes):
    n_components: _Count | _Fraction | Literal["elbow", "mle", "all"] = Field(
        Recipe.n_components,
        description="A count, a variance fraction below 1, `elbow`, `mle` or `all`. "
        "A dense fit with `whiten=zca` defaults to `all`.",
    )
    standardize: bool = Field(
        Recipe.standardize,
        description="Scale columns to unit variance. With `center=false` the default is `false`.",
    )
    center: bool = Field(Recipe.center, description="`false` gives a truncated SVD.")
    sparse: bool | None = Field(
        None, description="Fit a sparse model. By default, for an npz body or `center=false`."
    )
    whiten: Whitening = Field(
        Recipe.whiten,
        description="`true` gives unit-variance scores; `zca` rotates them back onto the columns.",
    )
    solver: SolverName = Field(Recipe.solver, description="`auto` picks the fastest exact one.")
    seed: _Seed = Field(Recipe.seed, description="Seeds every random choice.")
    detector: DetectorName = Field(
        Recipe.detector,
        description="How rows are flagged. Kernel and sparse models default to `reconstruction`.",
    )
    false_alarm_rate: _Rate = Field(Recipe.false_alarm_rate, description=_RATE)
    temporal: bool = Field(Recipe.temporal, description="Flags use the recent past too.")
    robust: bool = Field(Recipe.robust, description="Outlying rows do not steer the components.")
    kernel: KernelName = Field(Recipe.kernel, description="`rbf` or `poly` for curved data.")
    gamma: float | None = Field(
        None, gt=0, description="The kernel's γ. By default it is set from the rows' distances."
    )
    degree: int | None = Field(None, ge=1, le=10, description="For `poly`; 3 by default.")
    coef0: float | None = Field(None, ge=0, description="For `poly`; 1 by default.")
    n_landmarks: int | None = Field(
        None,
        ge=2,
        le=4000,
        description="Rows that span a kernel's feature space: all up to 2,000, and else 1,000.",
    )
    columns: tuple[str, ...] = Field((), description="A column to use.")
    exclude: tuple[str, ...] = Field((), description="A column to leave out.")
    missing_values: tuple[str, ...] = Field(
        (), max_length=64, description="A further value that means missing, such as -9999."
    )

    @field_validator("n_components", mode="wrap")
    @classmethod
    def _count_or_fraction(cls, value: object, validate: Any) -> object:
        if isinstance(value, str):
            with suppress(ValueError):
                value = int(value) if value.isdecimal() else float(value)
        if isinstance(value, float) and value == 1:
            raise ValueError("is ambiguous: write 1 for one component, or all for every one")
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("should be a count, a fraction below 1, elbow, mle or all") from None

    @field_validator("whiten", mode="wrap")
    @classmethod
    def _flag_or_zca(cls, value: object, validate: Any) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("should be true, false or zca") from None

    @property
    def most_components(self) -> int | None:
        return None if "n_components" in self.model_fields_set else _DEFAULT_MOST_COMPONENTS

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Recipe)})


class FitRequest(FitOptions):
    dry_run: bool = Field(
        False, exclude=True, description="Only say how the table would be read; store nothing."
    )


class UpdateOptions(Notes):
    forget: float = Field(
        1.0, gt=0, le=1, description="The weight that the old rows keep; 1 forgets nothing."
    )


class CalibrateOptions(Notes):
    detector: Literal["weighted", "reconstruction"] | None = Field(
        None, description="By default the version's own, or its kind's default where it has none."
    )
    false_alarm_rate: _Rate | None = Field(None, description=f"{_RATE} By default the version's.")


class ProjectOptions(Options):
    n_components: _Count | None = Field(None, description="Keep only this many leading scores.")


class ScoreOptions(Options):
    include: tuple[Extra, ...] = Field((), description="A further field for the reply.")
    false_alarm_rate: _Rate | None = Field(None, description=f"{_RATE} By default the version's.")
    n_causes: int = Field(
        Question.n_causes, ge=1, le=MAX_CAUSES, description="How many causes to give for a row."
    )

    @property
    def question(self) -> Question:
        return Question(frozenset(self.include), self.false_alarm_rate, self.n_causes)


class MapOptions(Options):
    method: Literal["tsne", "umap"] = Field("tsne", description="The layout.")
    n_components: int | None = Field(
        None, ge=1, le=MAX_MAP_SCORES, description="How many leading scores to lay out."
    )
    perplexity: float | None = Field(None, ge=1, description="For `tsne`; 30 by default.")
    n_neighbors: int | None = Field(None, ge=2, description="For `umap`; 15 by default.")
    min_dist: float | None = Field(None, ge=0, le=1, description="For `umap`; 0.1 by default.")
    seed: _Seed = Field(Recipe.seed, description="The same seed gives the same map.")


class ParameterOptions(Options):
    include: tuple[Literal["covariance"], ...] = Field((), description="Add the covariance.")
    n_components: _Count | None = Field(None, description="Give only this many components.")


SomeOptions = TypeVar("SomeOptions", bound=Options)


def parse_pairs(kind: type[SomeOptions], pairs: Iterable[tuple[str, str]]) -> SomeOptions:
    """Read options from a query string's pairs."""
    values: dict[str, Any] = {}
    for name, value in pairs:
        field = kind.model_fields.get(name)
        if field and typing.get_origin(field.annotation) is tuple:
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value and field:
            raise Invalid(
                "invalid_option", f"{name} is given twice with different values. Give one."
            )
    return parse_options(kind, values)


def parse_options(kind: type[SomeOptions], values: Mapping[str, object]) -> SomeOptions:
    known = kind.model_fields
    for name in values:
        if name not in known:
            hint = suggestion(name, known) if known else "This route takes none."
            raise Invalid("unknown_option", f"Unknown {kind.noun} {quote(name)}. {hint}")
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] == "missing":
            raise Invalid("invalid_option", f"The {kind.noun} {name} is required.") from None
        fault = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "string_pattern_mismatch":
            fault = f"is not valid. {known[name].description}".rstrip(".")
        raise Invalid("invalid_option", f"{name}={quote(first['input'])} {fault}.") from None
