"""The ablation table of docs/selfblend.md. It needs the sets `faker` and `sfhq`.

Each variant is fitted on one set and tested on the other, both ways. Fitting never sees the tool
`retouch` or any print-scan. The networks are frozen, so all variants share one set of features.
"""

from functools import cache

import numpy as np
import pandas as pd
import torch
from numpy.random import default_rng
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from smadbench.data.views import AlignedView
from smadbench.detectors._degrade import IMITATES
from smadbench.detectors.selfblend import SelfBlend
from smadbench.detectors.selfblend.face_probes import FaceProbes, network_for
from smadbench.detectors.selfblend.pseudo_morphs import Window, view
from smadbench.detectors.selfblend.readings import BACKBONES
from smadbench.detectors.selfblend.training_views import TrainingViews
from smadbench.evaluation.metrics import compute_metrics
from smadbench.experiment.plan import plan_protocol
from smadbench.imaging.degradations import degraded
from smadbench.imaging.morph import TOOLS
from smadbench.imaging.warp import template

SETS = {"sfhq": "faker", "faker": "sfhq"}
"""Each test set, and the set that is fitted on."""
CONDITIONS = {"clean": "", "print": "simulated_print_scan_300", "sharp": "sharpened_morphs"}
KINDS = [kind for kind in IMITATES if kind != "print_scan"]
WINDOW = Window.around(template(369, 0.9)[None].astype(np.float32), 369)

HIDDEN = BACKBONES["dinov2_small"].layers
OUTPUTS = tuple(layer.removesuffix(".mlp.act") for layer in HIDDEN)
MEAN, DEVIATION = BOTH = ("mean", "deviation")


def dinov2(layers, image_size):
    reading = BACKBONES["dinov2_small"].adapted(image_size, False)
    return reading.model_copy(update={"layers": layers, "statistics": BOTH})


READINGS = {
    # In the network's order, which is that of its features.
    "280": dinov2(sum(zip(HIDDEN, OUTPUTS, strict=True), ()), 280),
    "224": dinov2(HIDDEN[:3], 224),
    "mobilenet": BACKBONES["mobilenetv3_large"].adapted(0, True),
}


def windows_of(name):
    """Each image's role, tool and pixels."""
    sets = [f"train={SETS[name]}", f"test={name}"]
    plan = plan_protocol("synthetic_to_frll", detectors=["sharpness"], overrides=sets)
    images = plan.tests[0].images.sample(frac=1, random_state=0)
    bonafide = images[~images["is_morph"]][:200]
    morphs = [images[images["tool"] == tool] for tool in TOOLS]
    clean = pd.concat([bonafide, *(own[:100] for own in morphs)])
    few, others = pd.concat(own[:50] for own in morphs), pd.concat(m[100:200] for m in morphs[:2])
    aligned = AlignedView(plan.protocol.align).prepare([clean, others])
    tested = (clean, pd.concat([bonafide[:150], few]), few)
    for (role, condition), table in zip(CONDITIONS.items(), tested, strict=True):
        crops = aligned.prepare([table], condition).shown(table, condition)[:]
        for tool, window in zip(table["tool"], WINDOW.cut(crops), strict=True):
            yield role, tool, window
    pseudo = TrainingViews(aligned.labelled(clean), WINDOW, 1, KINDS, 0)
    pairs = zip(aligned.shown(bonafide)[:], aligned.shown(others)[:], others["tool"], strict=True)
    for at, (host, morph, its_tool) in enumerate(pairs):
        random = default_rng([1, at])
        for crop, tool in ((host, ""), (morph, its_tool)):
            shown = view(crop, WINDOW, random)
            yield "degraded", tool, degraded(shown, KINDS, default_rng([2, at]))
        if at < 150:
            yield "pseudo", "pseudo", pseudo.pair(at)[1]


def layer_features(name, windows):
    """For each view and layer, (n, regions, 2 × channels): means, then deviations."""
    model = FaceProbes([network_for(READINGS[name], pretrained=True)], WINDOW, "cpu")
    return [own.numpy() for own in model.probes.by_layer(torch.from_numpy(model.features(windows)))]


def variants(table, features):
    """Each variant's scores, which for each set come from read-outs fitted on the other."""
    role, tool, sets = (table[column].to_numpy() for column in ("role", "tool", "set"))
    usual = np.isin(role, ["clean", "degraded", "pseudo"]) & (tool != "retouch")
    trainings = {
        "usual": usual,
        "clean": usual & (role == "clean"),
        "real": usual & (role != "pseudo"),
        "blend": usual & (tool != "splice"),
        "real blend": usual & (tool != "splice") & (role != "pseudo"),
    }

    @cache
    def votes(name, layer, statistics, training):
        halves = dict(zip(BOTH, np.split(features[name][layer], 2, axis=2), strict=True))
        chosen = np.concatenate([halves[key] for key in statistics], axis=2)
        result = np.zeros(chosen.shape[:2])
        for tested, fitted in SETS.items():
            rows = trainings[training] & (sets == fitted)
            signs = np.where(tool[rows] == "", -1, 1)
            weights = compute_sample_weight("balanced", signs)
            for region, own in enumerate(chosen.transpose(1, 0, 2)):
                scale = StandardScaler().fit(own[rows], sample_weight=weights).transform
                ridge = Ridge(SelfBlend().shrinkage * len(signs))
                ridge.fit(scale(own[rows]), signs, weights)
                result[sets == tested, region] = ridge.predict(scale(own[sets == tested]))
        return result

    def scores(name="280", layers=(0, 2, 4, 6), statistics=(DEVIATION,), training="usual"):
        return np.mean([votes(name, layer, statistics, training) for layer in layers], axis=0)

    mobilenet = scores("mobilenet", range(6), BOTH)
    return {
        "selfblend": scores(),
        "means in place of deviations": scores(statistics=(MEAN,)),
        "means and deviations": scores(statistics=BOTH),
        "the same, of the blocks' outputs": scores(layers=(1, 3, 5, 7), statistics=BOTH),
        "the sixth block alone": scores(layers=(2,)),
        "without the tenth block": scores(layers=(0, 2, 4)),
        "the same, at 224 px": scores("224", range(3)),
        "inner face only": scores()[:, :3],
        "clean images only": scores(training="clean"),
        "no pseudo-morphs": scores(training="real"),
        "real morphs of `blend` alone": scores(training="blend"),
        "the same, no pseudo-morphs": scores(training="real blend"),
        "MobileNetV3 added": scores() + mobilenet,
        "MobileNetV3 alone": mobilenet,
    }


def d_eers(table):
    """(sets, conditions, tools). Sharpening leaves the bona fide images clean."""

    def d_eer(name, role, tool):
        own = table[table["set"] == name]
        bonafide = (own["tool"] == "") & (own["role"] == ("clean" if role == "sharp" else role))
        own = own[bonafide | ((own["role"] == role) & (own["tool"] == tool))]
        return compute_metrics(own["score"].to_numpy(), (own["tool"] != "").to_numpy())["d_eer"]

    return np.array([[[d_eer(s, r, t) for t in TOOLS] for r in CONDITIONS] for s in SETS])


def main():
    rows = [(name, *image) for name in SETS for image in windows_of(name)]
    table = pd.DataFrame(rows, columns=["set", "role", "tool", "window"])
    windows = np.stack(table.pop("window"))
    features = {name: layer_features(name, windows) for name in READINGS}
    print("| Variant | Mean | To sfhq | To faker | `retouch` | Print-scan | Sharpened morphs |")
    print("| --- " * 7 + "|")
    for name, by_region in variants(table, features).items():
        rates = d_eers(table.assign(score=by_region.mean(axis=1)))
        parts = (rates, rates[0], rates[1], rates[..., 2], rates[:, 1], rates[:, 2])
        print(f"| {name} |", *(f"{part.mean():.1f} |" for part in parts))


if __name__ == "__main__":
    main()
