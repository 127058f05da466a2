from typing import NoReturn

import typer


def fail(*sentences: str) -> NoReturn:
    typer.echo(" ".join(sentences), err=True)
    raise typer.Exit(1)
