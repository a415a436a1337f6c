"""Calibrating on half of London's people, over random halves; and `predict` at scale."""

import json
import shutil
from pathlib import Path

import numpy as np
from scipy.stats import betabinom
from timing import command, faces

from smadbench.data.registry import open_dataset
from smadbench.evaluation.calibration import calibration_of
from smadbench.experiment.tested_images import logged_scores

HALVES, BPCER = 5000, 10


def halves(images, name):
    bonafide, morphs = images[~images["is_morph"]], images[images["is_morph"]]
    people, random, alarms, caught, held = (
        bonafide["subject"].unique(),
        np.random.default_rng(0),
        [],
        [],
        [],
    )
    for _ in range(HALVES):
        chosen = random.permutation(people)[: len(people) // 2]
        inside = bonafide["subject"].isin(chosen)
        own, others = bonafide[inside], bonafide[~inside]
        found = calibration_of(own["score"].tolist(), own["subject"].tolist(), BPCER, "", False)
        unseen = morphs[~morphs["subject"].isin(chosen) & ~morphs["subject2"].isin(chosen)]
        alarms.append((others["score"] >= found.threshold).sum())
        caught.append((unseen["score"] >= found.threshold).groupby(unseen["tool"]).mean())
        held.append(found.upper_bound)
    share = 100 * np.array(alarms) / len(others)
    print(f"{name}: BPCER {share.mean():.2f} ± {share.std():.2f}, stated bound {np.mean(held):.1f}")
    print("  morphs caught:", (100 * sum(caught) / HALVES).round(1).to_dict())
    return np.array(alarms)


if __name__ == "__main__":
    command("data", "fetch", "frll", "faker", "--from", faces())
    output = command(
        "run",
        "synthetic_to_frll",
        "--detector",
        "selfblend",
        "--set",
        "conditions=[]",
        "--set",
        "seeds=0",
        "--json",
    )[2]
    result = json.loads(output)["results"][0]
    print("At the validation threshold:", result["at_validation_threshold"]["d_eer"])
    scores = logged_scores(result["run_id"])[["path", "score"]]
    images = open_dataset("frll").images.merge(scores, on="path", validate="one_to_one")
    alarms = halves(images[images["expression"] == "neutral"], "One photograph each")
    law = betabinom(51, 5, 47)
    gap = max(abs((alarms <= count).mean() - law.cdf(count)) for count in range(52))
    mean, spread = 100 * law.mean() / 51, 100 * law.std() / 51
    print(f"  the law: {mean:.2f} ± {spread:.2f}; largest gap {gap:.3f}")
    halves(images, "Two photographs each")

    portraits = sorted((faces() / "sfhq").rglob("*.jpg"))
    for count in (200, 2000):
        (folder := Path(f"photographs-{count}")).mkdir()
        for number in range(count):
            shutil.copyfile(portraits[number % len(portraits)], folder / f"{number}.jpg")
        seconds, megabytes, _ = command("predict", result["run_id"], folder, "--csv", "rows.csv")
        print(f"predict, {count:,} photographs: {seconds:.0f} s, {megabytes:.0f} MB")
