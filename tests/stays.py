"""Made-up hotel reviews in whole sentences, in which each aspect has its own known opinion."""

import numpy as np
import pandas as pd

from opinionlab.models.example_words import HOTEL_OPINIONS, HOTEL_TOPICS

SEEDS = {"room": ["room", "bed"], "food": ["breakfast", "coffee"], "staff": ["staff", "reception"]}
MENTIONED = {"room": 0.9, "food": 0.6, "staff": 0.5, "location": 0.4}
WEIGHTS = {"room": 0.3, "food": 0.3, "staff": 0.9, "location": 0.0}  # Stars for an opinion.
UNHAPPY = {"room": 0.2, "food": 0.5, "staff": 0.3, "location": 0.3}
SHAPES = ("The {} and the {} were {} and {}.", "We found the {} by the {} {}, really {}!")


def stays(n_texts, seed):
    """Columns `text`, `score`, `hotel`, and each aspect's opinion: −1, 1 or NaN."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(n_texts):
        row, sentences = {"hotel": rng.choice(["east", "north", "west"])}, []
        for aspect in rng.permutation(list(MENTIONED)):
            if rng.random() < MENTIONED[aspect]:
                unhappy = 0.8 if (aspect, row["hotel"]) == ("staff", "west") else UNHAPPY[aspect]
                row[aspect] = side = -1 if rng.random() < unhappy else 1
                nouns, *own = (words.split() for words in HOTEL_TOPICS[aspect])
                words = *rng.choice(nouns[:5], 2, replace=False), rng.choice(own[side + 1])
                general = rng.choice(HOTEL_OPINIONS[side + 1].split())
                sentences.append(rng.choice(SHAPES).format(*words, general))
        mean = 3 + sum(weight * row.get(aspect, 0) for aspect, weight in WEIGHTS.items())
        score = np.clip(np.round(rng.normal(mean, 0.4)), 1, 5)
        rows.append(row | {"text": " ".join(sentences), "score": score})
    return pd.DataFrame(rows)
