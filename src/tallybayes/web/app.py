"""The app's addresses, and the one place where a failure becomes an answer."""

import mimetypes
from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from tallybayes.core.errors import OptionError, TallybayesError
from tallybayes.examples import EXAMPLES
from tallybayes.present.wording import as_labels
from tallybayes.web import downloads, endpoints, opening, predicting, testing
from tallybayes.web.files import receive
from tallybayes.web.guard import Guard
from tallybayes.web.jobs import Cancelled
from tallybayes.web.owner import is_another_user
from tallybayes.web.rendering import Answer, render
from tallybayes.web.workspaces import Workspace, Workspaces

Action = Callable[[Request, Workspace], Awaitable[Answer | Response]]

# Windows may have other types on record for these endings, and a browser refuses a module of another type.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")
mimetypes.add_type("image/svg+xml", ".svg")


def application(workspaces: Workspaces) -> ASGIApp:
    actions: dict[str, Action] = {
        "start": opening.open_start,
        "example": opening.open_example,
        "open": opening.open_upload,
        "reread": opening.reread,
        "plan": opening.plan,
        "train": predicting.train,
        "row": predicting.row,
        "nomogram": predicting.nomogram,
        "score": downloads.score,
        "report": downloads.report,
        "model": downloads.model,
        "test": testing.test,
        "decide": testing.decide,
        "curves": testing.curves,
        "cell": testing.cell,
        "progress": _progress,
        "cancel": _cancel,
        "close": _close,
    }
    tab = [
        *(Route(f"/{name}", _in_workspace(action), methods=["POST"]) for name, action in actions.items()),
        Route("/uploads/{purpose}", _in_workspace(_upload), methods=["PUT"]),
        Route("/downloads/{name}", _in_workspace(downloads.download)),
    ]
    routes = [
        Route("/", _page),
        Route("/tabs", _new_tab, methods=["POST"]),
        Mount("/tabs/{tab}", routes=tab),
        Mount("/api", routes=endpoints.ROUTES),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    expected = (HTTPException, TallybayesError, Cancelled, ClientDisconnect, OSError, MemoryError)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys((*expected, Exception), _failure))
    app.state.workspaces = workspaces
    return Guard(app)


def _in_workspace(action: Action) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        space: Workspace = request.app.state.workspaces.get(request.path_params["tab"])
        try:
            answer = await action(request, space)
        except TallybayesError as error:
            error.args = (as_labels(space.named(str(error))),)
            raise
        return answer if isinstance(answer, Response) else JSONResponse(answer)

    return endpoint


async def _failure(request: Request, error: Exception) -> Response:
    match error:
        case Cancelled() | ClientDisconnect():
            return JSONResponse({"cancelled": True})
        case HTTPException():
            status, message = error.status_code, error.detail
        case TallybayesError():
            status, message = 400 if isinstance(error, OptionError) else 422, str(error)
        case OSError():
            status, message = 507, f"Cannot use the temporary folder: {error.strerror or 'it failed'}."
        case MemoryError():
            status, message = 507, "There is not enough memory. Leave out some columns."
        case _:
            status, message = 500, "This is a fault in tallybayes. Its terminal shows the details."
    return JSONResponse({"error": message}, status)


async def _page(request: Request) -> Response:
    return HTMLResponse(render("page", examples=EXAMPLES))


async def _new_tab(request: Request) -> Response:
    """Its id is a secret, which all later requests need."""
    client, server = request.client, request.scope.get("server")
    if client and server and is_another_user(client.port, server[1]):
        raise HTTPException(403, "This app was started by another user of this computer. Start your own.")
    return JSONResponse({"id": request.app.state.workspaces.new()})


async def _upload(request: Request, space: Workspace) -> Answer:
    if (purpose := request.path_params["purpose"]) not in ("open", "score", "test"):
        raise HTTPException(404)
    space.uploads[purpose] = await receive(request, space.folder)
    return {}


async def _progress(request: Request, space: Workspace) -> Answer:
    return {"stage": space.job.stage, "share": space.job.share} if space.job else {}


async def _cancel(request: Request, space: Workspace) -> Answer:
    space.cancel()
    return {}


async def _close(request: Request, space: Workspace) -> Answer:
    request.app.state.workspaces.close(request.path_params["tab"])
    return {}
