"""MLflow, which no other package imports."""

from smadbench.tracking.tracker import DatasetRecord, RunRecord, Tracker, metric_key
from smadbench.tracking.views import DET_SERIES

__all__ = ["DET_SERIES", "DatasetRecord", "RunRecord", "Tracker", "metric_key"]
