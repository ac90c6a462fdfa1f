import numpy as np
import pytest

from opinionlab.estimators.registry import MODELS
from opinionlab.validation import errata_table
from opinionlab.validation.checks.result import FALSE_ALARM_RATE
from opinionlab.validation.errata.verdicts import eq25_counterexample
from opinionlab.validation.ladder.faults import fault_table, planted_faults
from opinionlab.validation.ladder.plan import rungs

# Every quick check, and the slow ones for a sampler of each kind. `validate --full` has the rest.
SLOW = {("bi-ljst", "Gibbs, dense"), ("bi-ljst", "blocked Gibbs")}
PLANNED = {
    f"{model}: {rung.code}: {rung.name}": rung
    for model in MODELS
    for rung in rungs(model)
    if rung.quick or not rung.by_chance or (model, rung.code) in SLOW
}
RATE = FALSE_ALARM_RATE / sum(rung.by_chance for rung in PLANNED.values())
FAULTS = planted_faults()


@pytest.mark.parametrize("name", PLANNED)
def test_the_production_code_agrees_with_the_declaration(name):
    result = PLANNED[name].run(RATE, np.random.default_rng(0))
    assert result, result


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name):
    assert not all(rung.run(RATE, np.random.default_rng(0)) for rung in FAULTS[name] if rung.quick)


@pytest.mark.parametrize(
    "check", ["Geweke", "calibration", "agrees with NUTS", "transition matrix"]
)
def test_each_slow_check_can_fail(check):
    (rung,) = (rung for rung in FAULTS["biterm counted once"] if rung.name == check)
    (off_by_one,) = (r for r in FAULTS["draw off by one"] if r.name == check)
    if rung.by_chance:  # A gross fault, on the corpus whose oracles are compiled already.
        method = type(off_by_one.subject.method)(rung.subject.method.equation)
        rung = rung._replace(subject=type(rung.subject)(rung.subject.problem, method))
    assert not rung.run(RATE, np.random.default_rng(0))


def test_the_errata():
    table = errata_table()
    wrong = set(table.loc[~table["holds"], "equation"])
    assert wrong == {
        "18",
        "20",
        "22",
        "25",
        "25 with the + 1",
        "section III-A",
        "10, 29",
        "15–17 with sets",
    }


def test_eq25s_counterexample_is_what_one_gets_by_hand():
    example = eq25_counterexample().counterexample
    # Beside (0, 0): 3/4 · 1/5 · 2 against 1/2 · 1/3 · 1; as printed, 3/16 · 2 against 1/4.
    np.testing.assert_allclose(sorted(example.expected.ravel()), [5 / 14, 9 / 14])
    np.testing.assert_allclose(sorted(example.actual.ravel()), [0.4, 0.6])


def test_the_table_of_faults_names_the_checks():
    table = fault_table({"fault": FAULTS["draw off by one"][:4]})
    assert table.iloc[0].tolist() == ["fault", "draw", "joint; conditional; conditional, β = 0.01"]
