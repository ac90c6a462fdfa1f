"""The printed derivation: it is the papers', and its value is the conditional that is run."""

import re

import numpy as np
import programs
import pytest
from matplotlib.mathtext import MathTextParser

from opinionlab import derive
from opinionlab.estimators.programs import program_of
from opinionlab.validation import collapsed_log_joint
from opinionlab.validation.ladder.corpora import mild, sharp


def printed_conditional(derivation):
    text = str(derivation).split("| rest) ∝")[1].split("\n\n")[0]
    return [line.strip().removeprefix("· ") for line in text.strip().splitlines()]


@pytest.mark.parametrize("model", ["ljst", "bi-ljst"])
def test_the_printed_conditional_evaluates_to_the_declarations(model):
    """The text is turned into Python, and given counts that are made here."""
    problem = mild(model)
    derivation, joint = derive(program_of(problem)), collapsed_log_joint(program_of(problem))
    code = " * ".join(printed_conditional(derivation)).replace("(i)", "[i]")
    code = re.sub(r"\[([^\[\]]*(?:\[i\][^\[\]]*)*)·\]", r"[\1:].sum()", code)
    code = re.sub(r"\[(\w+\[i\]) = (\w+\[i\])\]", r"(\1 == \2)", code)
    state = {"topic": np.array([0, 0, 1, 0]), "sentiment": np.array([1, 1, 0, 1])}
    docs, structure = np.array([0, 0, 0, 1]), derivation.problem.structure
    priors = structure.split_tables(structure.prior)
    names = {"docs": docs, "word": problem.words[:, 0], "first_word": problem.words[:, 0]}
    names |= {"second_word": problem.words[:, -1], "α_topic_shares": priors["topic_shares"][0]}
    names |= {"α_sentiment_shares": priors["sentiment_shares"][:, 0]}
    names |= {"α_word_probs": priors["word_probs"][0]}
    for i in range(4):
        counts = {f"N_{site}": np.zeros(prior.shape) for site, prior in priors.items()}
        for j in set(range(4)) - {i}:
            cell = state["topic"][j], state["sentiment"][j]
            counts["N_topic_shares"][docs[j], cell[0]] += 1
            counts["N_sentiment_shares"][docs[j], *cell] += 1
            np.add.at(counts["N_word_probs"][cell], problem.words[j], 1)
        ratios = []
        for topic, sentiment in np.ndindex(2, 2):
            other = {name: values.copy() for name, values in state.items()}
            other["topic"][i], other["sentiment"][i] = topic, sentiment
            here = {"i": i, "topic": topic, "sentiment": sentiment}
            ratios.append(np.log(eval(code, names | counts | here)) - joint(other))
        assert np.ptp(ratios) < 1e-10


def test_tlcms_em_updates_are_equations_15_to_17():
    assert str(derive(program_of(sharp("tlcm")))).splitlines()[-3:] == [
        "  user_classes[a, b] ∝ Σ_i q(users(i) = a, user_class(i) = b)",
        "  item_classes[a, b] ∝ Σ_i q(items(i) = a, item_class(i) = b)",
        "  word_probs[a, b, c] ∝ "
        "Σ_i q(noisy_user_class(i) = a, noisy_item_class(i) = b, word(i) = c)",
    ]


def test_a_sentences_words_see_each_other():
    assert printed_conditional(derive(programs.asum))[2] == (
        "Π_(e of i) (N_phi[z, s, w(e)] + α_phi[s, w(e)] + r(e)) "
        "/ (N_phi[z, s, ·] + α_phi[s, ·] + m(e))"
    )


def test_a_chains_two_transitions_see_each_other():
    assert printed_conditional(derive(programs.hmm))[3] == (
        "(N_moves[z₋₁, z] + α_moves[z] + [z = z₋₁, z₊₁ = z]) "
        "/ (N_moves[z₋₁, ·] + α_moves[·] + [z = z₋₁])"
    )


def test_sites_that_share_a_factor_keep_their_own_indices():
    assert printed_conditional(derive(programs.two_raters))[2] == (
        "(N_skill[1, z, second(i)] + α_skill[z, second(i)]) / (N_skill[1, z, ·] + α_skill[z, ·])"
    )
    assert "N_theta[index_z(i), z]" in printed_conditional(derive(programs.looped_lda))[0]
    assert "N_moves[z₋₂, z₋₁, z]" in str(derive(programs.second_order))


@pytest.mark.parametrize("program", [programs.asum, programs.hmm, programs.author_topic])
def test_each_line_of_the_latex_parses(program):
    lines = derive(program).latex().splitlines()[1:-1]
    formulas = [part for line in lines for part in line.removesuffix(r" \\[4pt]").split(r" \\ ")]
    for formula in formulas:
        assert MathTextParser("path").parse("$" + formula.replace(r"\displaystyle", "") + "$").width
    assert len(formulas) > 10
