import pytest
from numpyro.infer.inspect import get_model_relations

from opinionlab.analysis.plates import DIAGRAMS
from opinionlab.estimators.programs import program_of
from opinionlab.validation.ladder.corpora import mild


@pytest.mark.parametrize("model", DIAGRAMS)
def test_the_arrows_are_the_declarations(model):
    declared = get_model_relations(program_of(mild(model)))["sample_sample"]
    drawn = {name: set(site[3]) for name, site in DIAGRAMS[model].sites.items()}
    assert drawn == {name: set(parents) for name, parents in declared.items()}
