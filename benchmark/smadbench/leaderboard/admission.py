"""The conformance checks that a class or an ONNX model passes before it is submitted."""

import pandas as pd

from smadbench.api import Pairs, View
from smadbench.data.digests import with_digests
from smadbench.data.registry import list_datasets
from smadbench.data.splits import pooled
from smadbench.engine.graph import Plan
from smadbench.engine.spec import DetectorSpec
from smadbench.errors import UserError
from smadbench.experiment.conformance import SCORES, run_checks, sample_of, shrunk
from smadbench.progress import say


def admit(plan: Plan, spec: DetectorSpec) -> None:
    """Raises UserError with each check that fails."""
    align = plan.protocol.align
    view = spec.view(View(align.size, align.scale))
    images = _training_pairs(plan) if isinstance(view, Pairs) else _other_than_test_images(plan)
    sample = sample_of(images, view, align)
    say(f"Checking {spec.name} on {'generated' if images is None else 'non-test'} images")
    checks = run_checks(spec.code, shrunk(spec.code, spec.typical), sample)
    if not (failed := [check for check in checks if check.problem]):
        return
    if failed[0].name == SCORES and (images is None or plan.is_demo):
        say(
            f"{spec.name} is not checked, as it gave no scores for generated faces. For real ones, "
            "add a set that is not tested, such as with: smadbench data fetch faker",
            "yellow",
        )
        return
    problems = "\n".join(f"FAIL  {check.name}\n{check.problem}" for check in failed)
    raise UserError(f"{spec.name} was not submitted, as it fails `detector check`:\n{problems}")


def _training_pairs(plan: Plan) -> pd.DataFrame | None:
    pairs = plan.trainings[0].paired
    return pairs.train if pairs and pairs.train["is_morph"].nunique() == 2 else None


def _other_than_test_images(plan: Plan) -> pd.DataFrame | None:
    """The training images, or else those of the smallest other registered set."""
    if len(training := pooled(plan.trainings[0].tables)):
        return training
    tested = pooled([test.images for test in plan.tests])["digest"]
    others = [one for one in list_datasets() if one.name not in plan.datasets and one.root.is_dir()]
    for images in map(with_digests, sorted(others, key=lambda one: len(one.images))):
        if len(untested := images[~images["digest"].isin(tested)]):
            return untested
    return None
