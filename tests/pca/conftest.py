import pytest

from tests.pca.routes import ROUTES, SOLVERS, fit_by


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture(params=SOLVERS)
def fit(request, route):
    """Rows to a projection, once for each solver on each route. Not standardized unless asked."""
    return lambda *args, **options: fit_by(route, *args, solver=request.param, **options).projection
