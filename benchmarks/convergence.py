"""Whether default fits converge, cover what was planted, and repeat. It takes 15 minutes."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment

from benchmarks import data
from benchmarks.tables import write_table
from benchmarks.timing import seconds
from opinionlab import LJST, BiLJST
from opinionlab.cli.demo import N_REVIEWS
from opinionlab.estimators.topics.priors import sentiment_prior
from opinionlab.models.ljst import ljst
from opinionlab.models.simulation import simulate
from opinionlab.validation.comparison.recovery import example_for

N_DOCS, LENGTH, N_WORDS, N_LEVELS = 1500, 25, 600, 3
N_CORPORA, N_SEEDS = 10, 3


def planted_fit(subject_share: float, seed: int) -> dict:
    """A default fit to a corpus from LJST. A topic's levels have this share in common."""
    rng, n_topics = np.random.default_rng([seed, 16]), 4 + seed % 7
    docs, labels = np.arange(N_DOCS).repeat(LENGTH), rng.integers(5, size=N_DOCS) / 4
    own, subjects = (rng.dirichlet(np.full(N_WORDS, 0.02), (n_topics, n)) for n in (N_LEVELS, 1))
    word_probs = subject_share * subjects + (1 - subject_share) * own
    priors = {
        "topic_prior": np.full(n_topics, 0.2),
        "sentiment_prior": sentiment_prior(labels, n_topics, N_LEVELS, "linear"),
        "word_prior": np.ones((N_LEVELS, N_WORDS)),
    }
    drawn = simulate(partial(ljst, docs=docs, **priors), rng, {"word_probs": word_probs})
    texts = drawn["word"].astype(str).reshape(N_DOCS, LENGTH).tolist()
    model = LJST(n_topics, N_LEVELS, lexicon=None, n_jobs=1, random_state=seed).fit(texts, labels)

    planted = word_probs[..., np.array(model.vocabulary_, int)]
    gaps = np.abs(planted[:, None] - model.word_probs_).sum(axis=3).mean(axis=2) / 2
    order = linear_sum_assignment(gaps)[1]
    topics, sizes = model.topics().iloc[order], np.bincount(drawn["topic"])
    truth = {
        "share": sizes / sizes.sum(),
        "score": np.bincount(drawn["topic"], drawn["sentiment"]) / sizes / (N_LEVELS - 1),
    }
    covered = {
        name: (topics[f"{name}_lower"] <= values) & (values <= topics[f"{name}_upper"])
        for name, values in truth.items()
    }
    found = {"topics": n_topics} | {f"{name}s covered": c.sum() for name, c in covered.items()}
    return found | {"distance": gaps[np.arange(n_topics), order].max()} | _ending(model)


def demo_fit(kind: type[LJST | BiLJST], seed: int) -> dict:
    """The demo's fit, under another seed."""
    example, settings = example_for("ljst", N_REVIEWS)
    return _ending(kind(**settings, n_jobs=1, random_state=seed).fit(example.table))


def _ending(model: LJST | BiLJST) -> dict:
    r_hat = model.diagnostics(cells=True)["r_hat"].max()
    print(found := {"r_hat": r_hat, "sweeps": model.n_sweeps_done_}, flush=True)
    return found | {"converged": model.converged_}


def simulated() -> pd.DataFrame:
    """A row for each kind of corpus."""
    fits = {
        "the demo's, LJST": partial(demo_fit, LJST),
        "the demo's, Bi-LJST": partial(demo_fit, BiLJST),
        "levels share half their words": partial(planted_fit, 0.5),
        "levels share no words": partial(planted_fit, 0),
    }
    rows = {}
    for name, fit in fits.items():
        found = pd.DataFrame(Parallel(-1)(delayed(fit)(seed) for seed in range(N_CORPORA)))
        rows[name] = {
            "R-hat ≤ 1.01": f"{(found['r_hat'] <= 1.01).sum()} of {len(found)}",
            "median sweeps": int(found["sweeps"].median()),
        } | {n: found[n].sum() / found["topics"].sum() for n in found.filter(like="covered")}
    return pd.DataFrame(rows).T.infer_objects().rename_axis("corpus")


def shared_words(first: pd.Series, second: pd.Series) -> float:
    """The mean number of words that two fits' matched topics have in common."""
    common = np.array([[len({*a.split()} & {*b.split()}) for b in second] for a in first])
    return common[linear_sum_assignment(common, maximize=True)].mean()


def repeated(name: str) -> dict:
    """Default fits to a real file, under several seeds."""
    models = [LJST(random_state=seed) for seed in range(N_SEEDS)]
    times = [seconds(partial(model.fit, data.table(name))) for model in models]
    topics = [model.topics(10) for model in models]
    shared = [shared_words(a["words"], b["words"]) for a, b in combinations(topics, 2)]
    stability = np.mean([table["stability"] for table in topics])
    return {"shared words": np.mean(shared), "stability": stability, "seconds": np.median(times)}


def main() -> None:
    """Measure, and write the tables."""
    write_table("convergence.md", "converging", simulated())
    real = {name: repeated(name) for name in ("yelp50", "Musical_Instruments", "yelp")}
    write_table("convergence.md", "repeating", pd.DataFrame(real).T.rename_axis("file"))


if __name__ == "__main__":
    main()
