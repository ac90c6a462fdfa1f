"""Whether `evaluate --topics` finds the number of topics that was planted, in 15 minutes."""

import numpy as np
import pandas as pd

from benchmarks.tables import write_table
from opinionlab import LJST
from opinionlab.validation import evaluate_ljst, summarise_ljst

N_DOCS, LENGTH, N_WORDS, N_LEVELS = 1000, 25, 500, 3
TRIED = range(3, 12)


def simulated(n_topics: int, seed: int, shuffled: bool = False) -> pd.DataFrame:
    """Texts from LJST's process, each with a label that its sentiment prior leans to."""
    rng = np.random.default_rng([seed, n_topics])
    word_probs = rng.dirichlet(np.full(N_WORDS, 0.05), (n_topics, N_LEVELS))
    labels, words = rng.integers(N_LEVELS, size=N_DOCS), []
    for label in labels:
        levels = rng.dirichlet(0.1 + 5 * np.eye(N_LEVELS)[label], n_topics)
        cells = rng.dirichlet(np.full(n_topics, 0.2))[:, None] * levels
        words.append(rng.choice(N_WORDS, LENGTH, p=np.tensordot(cells, word_probs)))
    if shuffled:
        words = list(rng.permutation(np.ravel(words)).reshape(N_DOCS, LENGTH))
    return pd.DataFrame({"text": [[f"w{w}" for w in text] for text in words], "score": labels})


def choice(table: pd.DataFrame) -> int:
    """The number that two splits choose."""
    model = {"LJST": LJST(n_sentiments=N_LEVELS, lexicon=None)}
    summary = summarise_ljst(evaluate_ljst(table, model, n_splits=2, n_topics=TRIED))
    return summary.query("chosen == True").index.get_level_values("n_topics")[0]


def main() -> None:
    """Measure, and write the table."""
    found = {str(n): choice(simulated(n, 1)) for n in range(4, 11)}
    found["words shuffled"] = choice(simulated(6, 1, shuffled=True))
    write_table(
        "results.md", "numbers", pd.DataFrame([found], pd.Index(["chosen"], name="planted"))
    )


if __name__ == "__main__":
    main()
