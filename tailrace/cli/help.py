"""What --help prints. Typer's own gives Python's types, as in `--json <bool>`, and changes from release to release."""

import inspect
from typing import Any

from typer.core import TyperCommand, TyperGroup

# Contexts, formatters and parameters are Click's in some releases of Typer, and its own private copies in others.


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_argument(each) for each in self.params if not _is_option(each))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_parameters(self.get_params(ctx), formatter)


class Commands(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_parameters(self.get_params(ctx), formatter)
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            if not command.hidden:
                heading = getattr(command, "rich_help_panel", None)
                rows = sections.setdefault(heading if isinstance(heading, str) else "Commands", [])
                rows.append((name, inspect.cleandoc(command.help or "")))
        _write(sections, formatter)


def _write_parameters(parameters: list[Any], formatter: Any) -> None:
    arguments = [(_argument(each), _meaning(each)) for each in parameters if not _is_option(each)]
    options = [(_option(each), _meaning(each)) for each in parameters if _is_option(each)]
    _write({"Arguments": arguments, "Options": options}, formatter)


def _write(sections: dict[str, list[tuple[str, str]]], formatter: Any) -> None:
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)


def _is_option(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "option")


def _argument(parameter: Any) -> str:
    name = parameter.metavar or parameter.name.upper()
    return (name if parameter.required else f"[{name}]") + ("" if parameter.nargs == 1 else "...")


def _option(parameter: Any) -> str:
    flags = sorted(parameter.opts, key=len)
    names = " / ".join([", ".join(flags), *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or flags[-1].rpartition('-')[2].upper()}"


def _meaning(parameter: Any) -> str:
    sentences = [parameter.help or ""]
    if _is_option(parameter):
        sentences += ["Required."] * parameter.required + ["Can be repeated."] * parameter.multiple
    if isinstance(parameter.show_default, str):
        sentences.append(f"Default: {parameter.show_default}.")
    elif not (parameter.required or parameter.default is None or isinstance(parameter.default, bool)):
        sentences.append(f"Default: {parameter.default}.")
    return " ".join(sentences)
