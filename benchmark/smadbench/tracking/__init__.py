"""MLflow, which no other package imports."""

from smadbench.tracking.tracker import DatasetRecord, RunRecord, Tracker, metric_key

__all__ = ["DatasetRecord", "RunRecord", "Tracker", "metric_key"]
