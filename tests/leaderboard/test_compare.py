import json

import numpy as np
import pytest

from smadbench.evaluation.metrics import compute_metrics


def test_means_cover_every_tool_and_condition_and_gains_are_paired(entry, log, cli):
    ours = [
        entry("Ours", 1.5, seed, seen_conditions=["jpeg_15kb"], fit_seconds=seed) for seed in (1, 3)
    ]
    for made in (*ours, entry("theirs", 1.3), entry("elsewhere", 2, trained_on="gamma")):
        log(made)
    (found,) = json.loads(cli("compare", "ours", "--json").out)
    first, second = found["standings"]
    rates = []
    for made in ours:
        is_morph, tools = np.array(made.is_morph), np.array(made.tool)
        for scores in map(np.array, made.scores.values()):
            keeps = (tools != "easy", tools != "hard")
            rates += [compute_metrics(scores[keep], is_morph[keep])["d_eer"] for keep in keeps]
    assert (first["name"], first["fit_seconds"]) == ("Ours", 2)
    assert first["d_eer"] == pytest.approx(np.mean(rates))
    assert first["bpcer"]["clean"] == first["bpcer"]["jpeg_15kb"]
    assert first["macer"]["clean"] < first["macer"]["jpeg_15kb"]
    # The two intervals overlap, and only pairing shows the gain.
    assert second["interval"][0] < first["interval"][1]
    assert 0 < second["gain_interval"][0] < second["gain"] < second["gain_interval"][1]
    assert second["gain"] == pytest.approx(second["d_eer"] - first["d_eer"])

    assert f"{first['conditions']['jpeg_15kb']:.1f}° |" in cli("compare", "ours", "--markdown").out
    assert "Gain of theirs" in cli("compare", "theirs", "study").out
    assert "Did you mean 'theirs'" in cli("compare", "thiers").err


def test_morphs_of_no_named_tool_count_too(entry, log, cli):
    made = entry("one", 1)
    log(made)
    tools = [tool.replace("hard", "") for tool in made.tool]
    log(entry("one", 1, fingerprint="b" * 20).model_copy(update={"tool": tools}))
    named, unnamed = json.loads(cli("compare", "one", "--json").out)
    assert unnamed["standings"] == named["standings"]
