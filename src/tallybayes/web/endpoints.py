"""JSON for other programs, about the model that the app was started with."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tallybayes.api.model import Model
from tallybayes.api.results import Prediction
from tallybayes.core.errors import TallybayesError
from tallybayes.web.choices import Row, sent
from tallybayes.web.opened import SavedModel


def _model(request: Request) -> Model:
    start = request.app.state.workspaces.start
    if not isinstance(start, SavedModel):
        raise HTTPException(404, "No model is being served. Start the app as `tallybayes app MODEL`.")
    return start.model


async def _describe(request: Request) -> Response:
    return JSONResponse(_model(request).summary.to_dict())


def _for_rows(answer: Callable[[Model, Row], Prediction]) -> Callable[[Request], Awaitable[Response]]:
    """One row gets one answer, and a list of rows a list."""

    def numbered(model: Model, rows: list[Row]) -> Iterator[dict[str, Any]]:
        for number, row in enumerate(rows, 1):
            try:
                yield answer(model, row).to_dict()
            except TallybayesError as error:
                raise TallybayesError(f"Row {number:,}: {error}") from error

    def respond(model: Model, given: Row | list[Row]) -> Response:
        return JSONResponse(
            list(numbered(model, given)) if isinstance(given, list) else answer(model, given).to_dict()
        )

    async def endpoint(request: Request) -> Response:
        return await to_thread.run_sync(respond, _model(request), await sent(request, _ROWS))

    return endpoint


_ROWS: Any = Row | list[Row]

ROUTES = [
    Route("/model", _describe),
    Route("/predict", _for_rows(Model.predict_one), methods=["POST"]),
    Route("/explain", _for_rows(Model.explain), methods=["POST"]),
]
