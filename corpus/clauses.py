"""What stands between one token and the next."""

import numpy as np
from numpy.typing import NDArray

from opinionlab.corpus.grammar import grammar_of
from opinionlab.corpus.negation import NEGATED
from opinionlab.corpus.splitting import COMMA, FULL_STOP
from opinionlab.corpus.tokens import Prose

NOTHING, JOIN, PAUSE, TURN, SENTENCE, TEXT = range(6)


def breaks(prose: Prose, language: str | None) -> NDArray[np.int8]:
    """[token] the kind of break before it. "And" and "but" go with what follows them."""
    if not prose.is_ordered:
        return np.full(len(prose.is_topical), TEXT, np.int8)
    grammar = grammar_of(language)
    opening = dict.fromkeys(grammar.joins, JOIN) | dict.fromkeys(grammar.turns, TURN)
    closing = {COMMA: PAUSE, FULL_STOP: SENTENCE, "!": SENTENCE, "?": SENTENCE}
    kinds = np.maximum(
        prose.each(lambda term: opening.get(term.removeprefix(NEGATED), NOTHING), np.int8),
        np.roll(prose.each(lambda term: closing.get(term, NOTHING), np.int8), 1),
    )
    kinds[prose.tokens.starts[:-1][prose.documents.lengths > 0]] = TEXT
    return kinds
