"""Checks a protocol's detector entries against those detectors' own fields."""

import inspect
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from smadbench.api import WHOLE_PHOTOGRAPHS, Pairs, Recogniser, View
from smadbench.engine.code import DetectorCode, paths_in, replace_paths
from smadbench.engine.spec import DetectorSpec, Span
from smadbench.errors import UserError, nearest
from smadbench.protocol import Align, LoadedProtocol, Range
from smadbench.protocol.document import Key
from smadbench.protocol.load import explain
from smadbench.protocol.model import percent

MAX_GRID = 10_000


def read_specs(loaded: LoadedProtocol, demo: bool) -> list[DetectorSpec]:
    """The chosen detectors, each after those that it builds on."""
    if not loaded.chosen:
        raise loaded.error((), "'detectors' is missing. List some, or give --detector NAME.")
    reader = _Reader(loaded, demo)
    for key in loaded.chosen:
        reader.spec(key, ("detectors", key))
    specs = list(reader.specs.values())
    names = [spec.name for spec in specs]
    for spec in specs:
        if not loaded.protocol.train and (spec.search or not spec.is_frozen):
            need = "searches its settings" if spec.search else "has a `fit`"
            raise loaded.error((), f"'train' is missing, and {spec.name} {need}.")
        if names.count(spec.name) > 1:  # Two files have a class of this name.
            spec.name = "/".join(Path(spec.key).parts[-2:])
    names = [spec.name for spec in specs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise loaded.error(("detectors",), f"two detectors are named '{twice[0]}'. Rename one.")
    return specs


class _Reader:
    def __init__(self, loaded: LoadedProtocol, demo: bool) -> None:
        self.specs: dict[str, DetectorSpec] = {}
        self._loaded, self._demo, self._code = loaded, demo, cache(DetectorCode)
        self._started: set[str] = set()

    def spec(self, key: str, asked_at: Key) -> DetectorSpec:
        entries = self._loaded.protocol.detectors
        if key not in entries:
            problem = f"'{key}' is not among this protocol's detectors. {nearest(key, entries)}"
            raise self._loaded.error(asked_at, problem)
        if key not in self.specs:
            if key in self._started:
                raise self._loaded.error(asked_at, f"'{key}' would have to wait for itself.")
            self._started.add(key)
            self.specs[key] = self._read(key)
        return self.specs[key]

    def _read(self, key: str) -> DetectorSpec:
        loaded, entry = self._loaded, self._loaded.protocol.detectors[key]
        at: Key = ("detectors", key)
        if entry.like and entry.use:
            raise loaded.error((*at, "like"), "`like` takes the place of `use`. Keep one.")
        parent = self.spec(entry.like, (*at, "like")) if entry.like else None
        use_at = (*at, "use") if entry.use else at
        code = parent.code if parent else self._import(entry.use or key, use_at)
        fields = {field.lower(): field for field in code.kind.model_fields}
        places: dict[str, Key] = {}

        def field_at(place: Key) -> str:
            if (field := fields.get(str(place[-1]))) is None:
                hint = nearest(str(place[-1]), [*fields, "search", "use", "like"])
                raise loaded.error(place, f"{key} has no setting '{place[-1]}'. {hint}")
            if field in places:
                raise loaded.error(place, f"{key}'s {field} is both fixed and searched. Keep one.")
            places[field] = place
            return field

        fixed, search = {}, dict[str, Span]()
        for name, value in (entry.model_extra or {}).items():
            field = field_at((*at, name))
            fixed[field] = self._understood(code, field, places[field], value)
        for name, span in entry.search.items():
            field = field_at(place := (*at, "search", name))
            if not isinstance(span, Range):
                span = tuple(self._understood(code, field, place, value) for value in span)
            search[field] = span
        if prod(len(span) for span in search.values() if isinstance(span, tuple)) > MAX_GRID:
            raise loaded.error((*at, "search"), f"the grid has more than {MAX_GRID:,} cells.")

        name = key.rpartition(":")[2]
        if self._demo and (stand_in := code.kind.demo_stand_in):
            name = stand_in if name == code.source else f"{name} as {stand_in}"
            fixed = {k: v for k, v in fixed.items() if not paths_in(_typed(code, k, v))}
            code = self._code(stand_in)
        typed = {k for k, place in places.items() if loaded.from_command_line(place)}
        if self._demo and typed.isdisjoint(code.kind.demo_settings):
            fixed |= code.kind.demo_settings
        spec = DetectorSpec(name, key, code, fixed, search, parent)
        try:
            for settings in spec.extremes:
                code.inputs(settings)
        except ValidationError as error:
            raise explain(
                error,
                lambda key: loaded.document.place(places.get(str(key[0]), at) if key else at),
                lambda _: fields,
            ) from None
        except ValueError as error:
            raise loaded.error(at, str(error)) from None
        if self._demo:
            spec = _shrunk(spec, typed)
        return self._with_required(spec, at)

    def _import(self, use: str, at: Key) -> DetectorCode:
        try:
            code = self._code(str(self._loaded.resolve(at, Path(use))) if ".py:" in use else use)
        except UserError as error:
            raise self._loaded.error(at, str(error)) from None
        if inspect.isabstract(code.kind):
            lacking = " and ".join(sorted(code.kind.__abstractmethods__))
            raise self._loaded.error(at, f"{code.kind.__name__} does not define {lacking}.")
        return code

    def _understood(self, code: DetectorCode, field: str, place: Key, value: Any) -> Any:
        """A share as a number, and each path from the file that it was written in."""

        def resolved(path: Path) -> Path:
            if not (path := self._loaded.resolve(place, path)).exists():
                raise self._loaded.error(place, f"{path}: no such file.")
            return path

        if paths_in(typed := _typed(code, field, value)):
            return to_jsonable_python(replace_paths(typed, resolved))
        return share if (share := percent(value)) is not None else value

    def _with_required(self, spec: DetectorSpec, at: Key) -> DetectorSpec:
        error, align = self._loaded.error, self._loaded.protocol.align
        default = View(align.size, align.scale)
        with spec.code.running():
            asked = {spec.code.build(one).required_detectors() for one in spec.extremes}
        try:
            views = {spec.view(default, settings) for settings in spec.extremes}
        except UserError as problem:
            raise error(at, str(problem)) from None
        if len(asked) > 1 or len(views) > 1:
            raise error((*at, "search"), "a search cannot vary what a detector takes as input.")
        spec.requires = [self.spec(key, at) for key in asked.pop()]
        view = views.pop()
        if isinstance(view, Pairs):
            self._check_pairs(spec, at)
            view = view.of
        if view == WHOLE_PHOTOGRAPHS or isinstance(view, Recogniser):
            return spec
        if not isinstance(view, View):
            kinds = "a View, WHOLE_PHOTOGRAPHS, a Recogniser or Pairs of one"
            raise error(at, f"input_view must return {kinds}, not {view!r}.")
        try:
            Align(**view._asdict())
        except ValidationError as problem:
            raise explain(problem, lambda _: f"{spec.name}'s view", lambda _: ()) from None
        return spec

    def _check_pairs(self, spec: DetectorSpec, at: Key) -> None:
        protocol = self._loaded.protocol
        if not protocol.probes:
            problem = "takes a probe, and this protocol has none. Add `probes: 1` to it."
            raise self._loaded.error(at, f"{spec.name} {problem}")
        if protocol.synthetic and not spec.is_frozen:
            problem = "learns from pairs, and synthetic images have no probes. Leave one out."
            raise self._loaded.error(at, f"{spec.name} {problem}")


def _typed(code: DetectorCode, field: str, value: Any) -> Any:
    """The value as the field's type reads it. What is wrong with it is reported later."""
    with suppress(ValidationError, PydanticUserError), code.running():
        annotation: Any = code.kind.model_fields[field].annotation
        adapter = TypeAdapter(annotation)
        return adapter.dump_python(adapter.validate_python(value))
    return value


def _shrunk(spec: DetectorSpec, kept: set[str]) -> DetectorSpec:
    """Applies the detector's demo limits, except to fields given on the command line."""
    fixed: dict[str, Any] = dict(spec.fixed)
    search: dict[str, Any] = dict(spec.search)
    for field, limit in spec.code.kind.demo_limits.items():
        span = search.get(field)
        if field in kept or (spec.inherits and field not in {*fixed, *search}):
            continue
        if span is None:
            value = fixed.get(field, spec.code.kind.model_fields[field].default)
            fixed[field] = value if float(value) <= limit else limit
        elif not isinstance(span, Range):
            search[field] = tuple(dict.fromkeys(v if float(v) <= limit else limit for v in span))
        elif span.low < limit:
            search[field] = span.model_copy(update={"high": min(span.high, limit)})
        else:
            search[field] = (limit,)
    return replace(spec, fixed=fixed, search=search)
