from smadbench.experiment import estimate
from smadbench.experiment.plan import plan_protocol
from smadbench.experiment.run import run_protocol


def test_the_estimate_counts_the_work_that_is_left(protocol, toy, data, store, monkeypatch, cli):
    file = protocol(detectors={"toy": toy("Linear", epochs=9, search={"lr": [1, 2, 3, 4]})})
    assert "Estimated time" in cli("plan", file, "--data", data, "--time").out
    run_protocol(file, data=data, overrides=["detectors.toy.lr=9"])  # Aligns the images.
    monkeypatch.setattr(estimate, "_rates", lambda *_: (10, 1))
    plan = plan_protocol(file, data=data)
    epoch = 10 * len(plan.trainings[0].train) + len(plan.trainings[0].validation)
    assert estimate.estimate_seconds(plan) == (4 * 3 + 2 * 6) * epoch + 42
    run_protocol(file, data=data)
    assert estimate.estimate_seconds(plan) == 0
