import pytest

from smadbench.errors import UserError
from smadbench.experiment.run import run_protocol
from smadbench.leaderboard.board import build_leaderboard
from smadbench.leaderboard.exchange import export_results, import_results
from smadbench.leaderboard.naming import find_run
from smadbench.tracking.tracker import Tracker


@pytest.mark.parametrize(
    ("number", "name", "chosen"),
    [("", "", "study"), ("0", "", "study"), ("0", "mine", "mine"), ("1", "mine", "launched")],
)
def test_the_users_choice_of_experiment_holds(store, monkeypatch, number, name, chosen):
    store.create_experiment("launched")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", number)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name)
    (tracker := Tracker()).use_protocol("study")
    assert store.get_experiment(tracker.experiment.id).name == chosen


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [("ID", "7", "no experiment has it"), ("ID", "x", "no experiment"), ("NAME", "x" * 600, "256")],
)
def test_an_impossible_experiment_is_refused(store, monkeypatch, setting, value, words):
    monkeypatch.setenv(f"MLFLOW_EXPERIMENT_{setting}", value)
    with pytest.raises(UserError, match=words):
        Tracker().use_protocol("study")


def test_a_users_experiment_keeps_its_description(store, monkeypatch):
    number = store.create_experiment("mine", tags={"mlflow.note.content": "For my thesis."})
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    Tracker().use_protocol("study", "The protocol's description.")
    note = store.get_experiment(number).tags["mlflow.note.content"]
    assert note.startswith("**[Ranking]")
    assert note.endswith("For my thesis.")


def test_results_in_a_users_experiment_are_found_by_protocol(protocol, data, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    results = run_protocol(protocol(seeds=[0, 1]), data=data).results
    assert store.get_run(results[1].run_id).info.run_name == "toy seed 1 (study)"
    assert find_run("toy seed 1") == results[1].run_id
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "imports")
    import_results(export_results(["study"]))
    assert {one.name for one in store.search_experiments()} == {"Default", "mine", "imports"}
    (board,) = build_leaderboard("study").boards
    assert board.experiments == ["imports", "mine"]
    assert build_leaderboard("mine").boards[0].experiments == ["mine"]
