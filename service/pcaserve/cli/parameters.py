"""The arguments and options that commands share, and those that they take from the service."""

import inspect
import typing
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from pcaserve.client import Client

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]
Ref = Annotated[
    str, typer.Argument(metavar="REF", help="A version: pump, pump@3, pump@latest or pump@ALIAS.")
]
Source = Annotated[str, typer.Argument(metavar="FILE", help="A file, or - for standard input.")]
Url = Annotated[
    str | None, typer.Option(metavar="URL", help="Default: PCASERVE_URL, or http://127.0.0.1:8000.")
]
Port = Annotated[int | None, typer.Option(help="Default: PCASERVE_PORT, or 8000.")]
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON, also to a terminal.")]
InputType = Annotated[
    str | None,
    typer.Option(
        "--type",
        metavar="TYPE",
        help="The input's format: a file ending such as parquet, or a media type. "
        "Default: by the file's name, else csv.",
    ),
]


def connect(url: str | None, **options: Any) -> "Client":
    from pcaserve.client import Client

    return Client(url, **options)


def with_options(kind: str) -> type[TyperCommand]:
    """A command that also takes the fields of a class in `operations.options`, as `context.obj`.

    The class goes by name since it is slow to import, and the list of commands does not need it.
    Values go on as text, for the service to check.
    """

    class Command(TyperCommand):
        @cached_property
        def _generated(self) -> list[Any]:
            from pcaserve.operations import options

            def holder() -> None: ...

            fields = getattr(options, kind).model_fields
            parameters = [_parameter(name, field) for name, field in fields.items()]
            vars(holder)["__signature__"] = inspect.Signature(parameters)
            app = typer.Typer(add_completion=False)
            app.command()(holder)
            return typer.main.get_command(app).params

        def get_params(self, ctx: Any) -> list[Any]:
            return [*self._generated, *super().get_params(ctx)]

        def invoke(self, ctx: Any) -> Any:
            values = {each.name: ctx.params.pop(each.name) for each in self._generated}
            ctx.obj = {name: value for name, value in values.items() if value not in (None, (), [])}
            return super().invoke(ctx)

    return Command


def _parameter(name: str, field: "FieldInfo") -> inspect.Parameter:
    text, default = (field.description or "").replace("`", ""), field.default
    annotation, kind = field.annotation, typing.cast(Any, str | None)
    if is_flag := annotation in (bool, bool | None):
        kind = bool | None
    elif typing.get_origin(annotation) is tuple:
        annotation, kind, text = typing.get_args(annotation)[0], list[str], f"{text} Repeatable."
    if typing.get_origin(annotation) is typing.Literal:
        text += f" One of {', '.join(typing.get_args(annotation))}."
    if default not in (None, "", ()):
        text += f" Default: {str(default).lower()}."
    option = typer.Option(None, help=text, metavar=None if is_flag else "VALUE")
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)
