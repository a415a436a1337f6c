"""Arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand


class Digit(StrEnum):
    ZERO = "0"
    ONE = "1"


class Higher(StrEnum):
    MORPH = "morph"
    BONAFIDE = "bonafide"


class TakingRows(TyperCommand):
    """Lets `--against A B` stand for `--against A --against B`, and its like too."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        expanded, repeated = list[str](), ""
        for word in args:
            if word.startswith("--"):
                repeated = (
                    word.partition("=")[0]
                    if word.startswith(("--against", "--rows", "--recogniser"))
                    else ""
                )
            elif repeated and expanded[-1] != repeated:
                expanded.append(repeated)
            expanded.append(word)
        return super().parse_args(ctx, expanded)


RunName = Annotated[
    str, Argument(metavar="RUN", help="A row's name, a run's id, or its first characters.")
]
HigherClass = Annotated[
    Higher | None, Option("--higher", case_sensitive=False, help="The class that scores higher.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Aligned = Annotated[bool, Option("--aligned", help="The images are face crops already.")]
ProtocolName = Annotated[str, Argument(metavar="PROTOCOL", help="A shipped name or a YAML file.")]
Detectors = Annotated[
    list[str] | None,
    Option("--detector", metavar="NAME", help="Only this detector, or FILE.py:CLASS. Repeatable."),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key, as in validation=25%. Repeatable."),
]
DataFolder = Annotated[
    Path | None, Option("--data", metavar="DIR", help="A folder with a subfolder per data set.")
]
AsJson = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
MorphLabel = Annotated[Digit | None, Option(help="If labels are 0 and 1: the one for morphs.")]
