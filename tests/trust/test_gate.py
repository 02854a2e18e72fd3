import math

import numpy as np
import pandas as pd
import pytest

import confevi_core as ce
from confevi_core.trust.report import Check, TrustReport
from tests.fronts import front_designs, front_fields, front_runs

DESIGN = {"radius": 0.4, "strength": 2.0, "shift": 0.5}
NEW = front_designs(200, seed=8)


def misfit(parameters, field):
    return float(np.abs(field - front_fields(pd.DataFrame([parameters])).values[0]).max())


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_error_bound_holds_at_its_level(surrogate, level):
    truth = front_fields(NEW).values.reshape(len(NEW), -1)
    misses = surrogate.predict(NEW).prediction.values.reshape(truth.shape) - truth
    errors = np.linalg.norm(misses, axis=1) / np.linalg.norm(truth, axis=1)
    held = (errors <= surrogate.assess(NEW, confidence_level=level).error_bound).mean()
    assert abs(held - level) < 3 * math.sqrt(level * (1 - level) * (1 / 200 + 1 / 100))


def test_the_tolerance_parts_approved_from_review(surrogate):
    bound = surrogate.trust_report(DESIGN).error_bound
    assert [surrogate.trust_report(DESIGN, tolerance=bound * f).decision for f in (1.01, 0.99)] == [
        "APPROVED",
        "REVIEW",
    ]


def test_assess_and_trust_report_agree(surrogate):
    checked = surrogate.with_residual(misfit)
    table = (NEW.head(40) * np.linspace(0.9, 1.4, 40)[:, None]).set_axis(range(40, 0, -1))
    verdicts = checked.assess(table, tolerance=0.01)
    assert set(verdicts.decision) == {"APPROVED", "REVIEW", "REJECT"}
    for run, verdict in verdicts.iterrows():
        report = checked.trust_report(table.loc[run], tolerance=0.01)
        assert verdict.tolist() == [getattr(report, name) for name in verdicts]


def test_a_far_query_is_rejected_with_only_20_calibration_runs(surrogate):
    report = surrogate.conformalize(front_runs(20, seed=3)).trust_report(DESIGN | {"strength": 6}, tolerance=100)
    assert (report.decision, report.envelope_p) == ("REJECT", pytest.approx(1 / 21))


def test_a_design_just_outside_the_ranges_is_never_approved(surrogate):
    report = surrogate.trust_report(DESIGN | {"strength": 3.2}, tolerance=100)
    assert report.decision == "REVIEW"
    assert "strength" in report.reason


def test_a_broken_constraint_is_rejected_and_named():
    designs = front_designs(30, 0)
    runs = ce.Ensemble(front_fields(designs, (6, 6)), designs, constraints=["radius < 0.65 * strength"])
    report = ce.fit(runs, progress=False).trust_report({"radius": 0.69, "strength": 1.05, "shift": 0.5}, tolerance=9)
    assert report.decision == "REJECT"
    assert "radius < 0.65 * strength" in report.reason


@pytest.mark.parametrize("value", [math.nan, math.inf, 2.0])
def test_a_residual_that_is_large_or_no_number_is_rejected(surrogate, value):
    checked = surrogate.with_residual(lambda parameters, field: value if parameters == DESIGN else 1.0)
    assert checked.trust_report(DESIGN).decision == "REJECT"
    assert (
        checked.trust_report(DESIGN | {"shift": 0.51}).decision == surrogate.trust_report(DESIGN).decision == "APPROVED"
    )


def test_a_cross_validated_model_passes_most_residuals(runs):
    verdicts = ce.fit(runs, progress=False).with_residual(misfit).assess(NEW, tolerance=1)
    assert 0.8 < (verdicts.decision == "APPROVED").mean() < 1


@pytest.mark.parametrize("options", [{"tolerance": 0}, {"tolerance": "5%"}, {"confidence_level": 0.999}])
def test_a_bad_request_is_refused(surrogate, options):
    with pytest.raises(ce.ConfeviError):
        surrogate.assess(NEW, **options)


def test_names_stay_text_in_markdown():
    report = TrustReport("REJECT", 1, 1, 1, "<b>a|b</b>", (Check("Constraints", False, "*x* <y>"),))
    assert "&lt;b&gt;a\\|b" in report.to_markdown()
    assert "\\*x\\* &lt;y&gt;" in report.to_markdown()
