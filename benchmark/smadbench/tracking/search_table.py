"""A search's trials as a table, with the reason for its choice."""

from smadbench.engine.search import Study, Trial
from smadbench.engine.spec import settings_text
from smadbench.evaluation.metrics import LABELS
from smadbench.markup import TextTable
from smadbench.protocol.model import Selection


def search_table(study: Study, select: Selection) -> TextTable:
    """How each trial did, and why the winner won."""
    metric = f"Validation {LABELS[select]}"
    finished = sorted((t for t in study.trials if t.outcome == "complete"), key=Trial.rank)
    trials = finished + [trial for trial in study.trials if trial.outcome != "complete"]
    columns = {
        "Trial": [settings_text(trial.chosen) for trial in trials],
        "Outcome": [_outcome(trial, study) for trial in trials],
        metric: [f"{m.metrics[select]:.2f}" if (m := t.measured) else "-" for t in trials],
        "Validation loss": [f"{m.loss:.4f}" if (m := t.measured) else "-" for t in trials],
    }
    reasons = [_reason(finished, select) if finished else "Every trial failed."]
    if pruned := sum(trial.outcome == "pruned" for trial in trials):
        reasons.append(
            f"{pruned} of {len(trials)} trials were pruned, for being in the worse half at a rung."
        )
    return TextTable(" ".join(reasons), columns, ["No test image played a part."])


def _reason(finished: list[Trial], select: Selection) -> str:
    winner, *others = finished
    chose = f"Chose {settings_text(winner.chosen)}"
    if not others:
        return f"{chose}, the only trial that ran to its end."
    best = f"the {'highest' if select == 'auc' else 'lowest'} validation {LABELS[select]}"
    if not (tied := [trial for trial in others if trial.rank()[0] == winner.rank()[0]]):
        return f"{chose}, for {best}."
    gaps = [ours != theirs for ours, theirs in zip(winner.rank(), tied[0].rank(), strict=True)]
    rule = "lower validation loss" if gaps[1] else "smaller model" if gaps[2] else "earlier place"
    return f"{chose}. It tied with {len(tied)} more for {best}, and won by its {rule}."


def _outcome(trial: Trial, study: Study) -> str:
    if trial is study.winner:
        return "winner"
    return f"pruned at epoch {trial.pruned_at}" if trial.pruned_at else trial.outcome
