"""Finding a class by name: a module of one of our packages, or an installed entry point."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from smadbench.errors import UserError, nearest


@dataclass(frozen=True)
class Plugins[T]:
    base: type[T]
    package: str
    """It holds the built-in ones, and is the name of the entry points' group."""

    @property
    def _word(self) -> str:
        return self.base.__name__.lower()

    def names(self) -> list[str]:
        installed = (point.name.lower() for point in entry_points(group=self.package))
        return sorted({*self.built_in_names(), *installed})

    def built_in_names(self) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return [module.name for module in modules if module.name[0] != "_"]

    def installed_as(self, name: str) -> list[EntryPoint]:
        return [p for p in entry_points(group=self.package) if p.name.lower() == name.lower()]

    def named(self, name: str) -> type[T]:
        """A built-in or installed one."""
        installed, is_built_in = (
            self.installed_as(name := name.lower()),
            name in self.built_in_names(),
        )
        if len(installed) + is_built_in > 1:
            others = ", ".join(point.value for point in installed)
            raise UserError(
                f"More than one {self._word} is named '{name}'. Uninstall or rename {others}."
            )
        if installed:
            kind = installed[0].load()
            if not (isinstance(kind, type) and issubclass(kind, self.base)):
                raise UserError(
                    f"{installed[0].value} is not a subclass of smadbench.api.{self.base.__name__}."
                )
            return kind
        if not is_built_in:
            hint = nearest(name, self.names())
            if (own := Path(f"{name.removesuffix('.py')}.py")).is_file():
                hint = f"For your own file, name its class too: {own}:CLASS"
            raise UserError(f"unknown {self._word} '{name}'. {hint}")
        (kind,) = self._defined_in(importlib.import_module(f"{self.package}.{name}")).values()
        return kind

    def in_file(self, file: Path, member: str, run: Callable[[Path], ModuleType]) -> type[T]:
        """The class of that name in a file or, with no name, its only one. `run` imports it."""
        try:
            classes = self._defined_in(run(file))
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {error}"
            raise UserError(f"{file} could not be imported: {problem}") from error
        if not member and len(classes) != 1:
            raise UserError(
                f"{file} defines {len(classes)} {self._word}s. Name one as {file}:CLASS."
            )
        if member and member not in classes:
            raise UserError(
                f"{file} defines no subclass of smadbench.api.{self.base.__name__} named "
                f"'{member}'. {nearest(member, classes)}".strip()
            )
        return classes[member or next(iter(classes))]

    def _defined_in(self, module: ModuleType) -> dict[str, type[T]]:
        return {
            name: member
            for name, member in vars(module).items()
            if isinstance(member, type)
            and issubclass(member, self.base)
            and member.__module__ == module.__name__
        }
