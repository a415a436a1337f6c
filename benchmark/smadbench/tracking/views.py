"""Saved views for the MLflow UI, whose own first page shows no metric.

They are experiment tags in the form that the UI's "Save as new view" writes.
"""

import json

DET_SERIES = "det/bpcer_by_macer_percent"

_COLUMNS = [f"metrics.`{key}`" for key in ("d_eer", "bpcer5", "bpcer10", "bpcer20", "bpcer100")]
_CHARTS = {DET_SERIES: "LINE", "d_eer": "BAR", "epoch/val_d_eer": "LINE"}


def view_tags() -> dict[str, str]:
    ranking = {
        "searchFilter": "tags.kind = 'final'",
        "orderByKey": "metrics.`d_eer`",
        "orderByAsc": True,
        "selectedColumns": _COLUMNS,
        "columnOrder": _COLUMNS,
        "runsHiddenMode": "SHOW_ALL",
    }
    charts = [
        {
            "uuid": key,
            "type": kind,
            "metricKey": key,
            "metricSectionId": "results",
            "runsCountToCompare": 100,
            "xAxisKey": "step",
            "scaleType": "linear",
        }
        for key, kind in _CHARTS.items()
    ]
    section = {"uuid": "results", "name": "Results", "display": True, "isReordered": True}
    overlay = {"compareRunCharts": charts, "compareRunSections": [section]}
    state = json.dumps(ranking | overlay | {"isAccordionReordered": True})
    saved = {"name": "Final runs by D-EER", "createdAt": 0, "state": state}
    return {"mlflow.sharedViewState.final": json.dumps(saved)}


def view_address(experiment: str, charts: bool = False) -> str:
    """The saved view's address within the UI."""
    query = "workflowType=machine_learning&viewStateShareKey=final"
    return f"#/experiments/{experiment}/runs?{query}{'&compareRunsMode=CHART' if charts else ''}"
