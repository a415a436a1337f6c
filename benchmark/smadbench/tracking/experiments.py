"""The MLflow experiment that runs go to, and the links above its pages."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from smadbench.errors import UserError
from smadbench.tracking.presentation import present
from smadbench.tracking.store import Store, pages
from smadbench.tracking.views import view_address, view_tags

if TYPE_CHECKING:
    from mlflow import MlflowClient

NOTE, MAX_NOTE = "mlflow.note.content", 5000
_KIND = ("mlflow.experimentKind", "custom_model_development")
_MENU_ITEM = re.compile(r"\*\*\[([\w ]+)\]\((#\S+)\)\*\* · ")
_MAX_NAME = 256


@dataclass(frozen=True)
class Experiment:
    client: MlflowClient
    id: str
    name: str

    def menu(self, links: Mapping[str, str] = {}) -> str:
        """Links to its saved views, and then those."""
        views = {
            "Ranking": view_address(self.id),
            "Compare curves": view_address(self.id, charts=True),
            "Searches": view_address(self.id, "search"),
        }
        return "".join(f"**[{name}]({link})** · " for name, link in {**views, **links}.items())

    def add_links(self, links: Mapping[str, str], description: str | None = None) -> None:
        """Changes the text above all of its pages. Without a description, it keeps its own."""
        before = self.client.get_experiment(self.id).tags.get(NOTE, "")
        text = self.menu({**dict(_MENU_ITEM.findall(before)), **links})
        text += _MENU_ITEM.sub("", before) if description is None else description
        if text != before:
            self.client.set_experiment_tag(self.id, NOTE, text[:MAX_NOTE])

    def update_views(self) -> None:
        """For one that `mlflow run` or an earlier release made. A kill midway repeats it."""
        search = partial(self.client.search_runs, [self.id], "tags.kind = 'final'")
        for run in [*pages(search)][::-1]:
            present(self.client, self.client.get_run(run.info.run_id))
        for key, view in view_tags().items():
            self.client.set_experiment_tag(self.id, key, view)
        self.add_links({})


def name_chosen_by_user(client: MlflowClient) -> str | None:
    """`mlflow run --experiment-name` hands on only an id, which without that option is 0."""
    from mlflow.exceptions import MlflowException

    if (number := os.environ.get("MLFLOW_EXPERIMENT_ID") or "0") == "0":
        return os.environ.get("MLFLOW_EXPERIMENT_NAME") or None
    try:
        return str(client.get_experiment(number).name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise UserError(f"MLFLOW_EXPERIMENT_ID is {number}, and no experiment has it.") from None


def open_experiment(store: Store, name: str) -> Experiment:
    """Creates it if need be. A server that would not let this user add a run refuses here."""
    if len(name) > _MAX_NAME:
        raise UserError(f"An MLflow experiment's name takes up to {_MAX_NAME} characters.")
    client = store.client
    if (found := client.get_experiment_by_name(name)) is None:
        tags = dict([_KIND]) | view_tags()
        return Experiment(client, client.create_experiment(name, tags=tags), name)
    if found.lifecycle_stage == "deleted":
        raise UserError(
            f"The MLflow experiment '{name}' was deleted. Bring it back with "
            f"`mlflow experiments restore -x {found.experiment_id}`, "
            "or free its name with `mlflow gc`."
        )
    experiment, (key, kind) = Experiment(client, found.experiment_id, name), _KIND
    if key not in found.tags or not store.file:  # It takes the same permission as adding a run.
        client.set_experiment_tag(experiment.id, key, found.tags.get(key, kind))
    if not view_tags().items() <= found.tags.items():
        experiment.update_views()
    return experiment
