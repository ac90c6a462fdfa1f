"""The migration from format 1, whose files hold a fit's chains and training data, and no result."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from opinionlab.corpus.pipeline import Reader
from opinionlab.corpus.stop_words import FUNCTION_WORDS, stop_list
from opinionlab.corpus.values import as_ids
from opinionlab.estimators.maps import search
from opinionlab.estimators.maps.heads import CnnHead, TermsHead
from opinionlab.estimators.registry import MAPS, TOPICS, entry_of
from opinionlab.estimators.saving import shapes
from opinionlab.estimators.saving.archive import as_misfit
from opinionlab.estimators.saving.packing import Parts
from opinionlab.estimators.saving.schema import LAYOUTS
from opinionlab.estimators.topics.watched import Watched
from opinionlab.estimators.topics.wording import NO_WORDING
from opinionlab.inference.ljst import run
from opinionlab.inference.ljst.schedule import Schedule
from opinionlab.inference.misfit import Misfit
from opinionlab.inference.tlcm.problem import Params

SMOOTHING = 10.0, 3.0, 100.0, 100.0  # That release fixed these in its code.


def values(model: Any, state: dict[str, Any]) -> dict[str, Any]:
    """The state as the values of an unfinished fit in format 2."""
    return (_topics if entry_of(model).family is TOPICS else _maps)(model, state)


def finish(model: Any, state: dict[str, Any]) -> None:
    """Read the result off the chains, if they had ended. TLCM keeps the head that was saved."""
    if not state.get("finished_"):
        return
    done, planned = model.run_.progress
    if done != planned:
        raise Misfit("It is finished, but its chains are not.")
    if entry_of(model).family is TOPICS:
        model._finish()
    else:
        model._read_maps()
        with as_misfit():
            model.head_ = _head(model, state["head"])
    model.finished_ = True


def _parts(kind: str, names: str = "", values: Any = (), **fields: Any) -> Parts:
    return Parts(kind, dict(zip(names.split(), values, strict=True)) | fields)


def _topics(model: Any, state: dict[str, Any]) -> dict[str, Any]:
    """What the file lacks is computed from checked parts, so that an error in it is ours."""
    with as_misfit():
        (_, groups, places, _), old = state["run"], state["watched"]
        pairing = {name: state["reader"][name] for name in ("pairs", "window")}
        parts = (
            _parts("Problem", **state["problem"]),
            _parts(
                "Pipeline",
                reader=Reader(frozenset(), False),
                vocabulary=state["vocabulary_"],
                unseen=[],
                rare=None,
                **pairing,
            ),
            _parts("Documents", "words starts", old["documents"]),
        )
        given = {"groups": groups.astype(int), "places": places, "words": old["words"]}
    sizes = dict[str, int]()
    problem, pipeline, documents = shapes.build(parts, LAYOUTS[TOPICS].schemas, sizes, {})
    sizes |= {"doc": problem.n_docs, "group": 2, "place": pipeline.unit_counts(documents).sum()}
    specs = {
        "groups": shapes.array("i", "doc", below="group"),
        "places": shapes.array("iu", "place", below="unit"),
        "words": shapes.array("iu", "number"),
        "tokens": shapes.array("iu", "_", below="number"),
    }
    shapes.require(given | {"tokens": documents.words}, specs, sizes)
    watched = Watched(documents, old["words"], np.zeros(0), np.zeros(0), 1.0)
    own = watched.sum_rows(pipeline, places, len(problem.words))
    rows = sparse.vstack([run.word_rows(problem, groups), own], "csr")
    return _topic_values(model, state, problem.n_cells, rows, own[:, places])


@as_misfit()
def _topic_values(model: Any, state: dict, n_cells: int, rows: Any, own: Any) -> dict[str, Any]:
    plan, reader = state["plan"], dict(state["reader"])
    (n_warmup, thin, every, as_paper), _, _, n_done = state["run"]
    vocabulary, report = state["vocabulary_"], state["lexicon_report_"].assign(unusable="")
    pairing = {"pairs": reader.pop("pairs"), "window": reader.pop("window")}
    english: dict[str, Any] = {"language": "en", "fillers": frozenset()}
    # A negator in the stop list was dropped before it could negate, and the chains hold it so.
    tokens = _parts("Reader", **reader, phrases=True, inert=reader["stop_words"], **english)
    unseen = plan["words"][len(vocabulary) :] if plan["calibrate"] else []

    old = state["watched"]
    watched = {
        "documents": _parts("Documents", "words starts", old["documents"]),
        "words": old["words"],
        "smoothing": _parts("Smoothing", "shrinkage tilt topic_shrinkage level_mass", SMOOTHING),
        "wording": _parts("Wording", **vars(NO_WORDING)),
        "rows": None,
        "evidence": None,
    }
    watched |= {"labels": old["labels"]} | {n: plan[n] for n in ("polarity", "multiplicity")}

    def chain(kept: dict[str, Any]) -> Parts:
        by_word = kept["word_counts"].reshape(-1, n_cells)
        sums = np.vstack([by_word, own @ kept["watched_counts"]])
        record = _parts(
            "Record",
            sums=sparse.csr_array(sums, dtype=float),
            log_joints=np.array(kept["log_joints"], float),
            cell_counts=kept["cell_counts"].reshape(-1, n_cells).astype(int),
            last_cells=kept["last_cells"],
        )
        inner = {"n_left": 0} | kept["state"] if plan["method"] == "gibbs" else kept["state"]
        steps = {"n_steps": n_done, "n_divergent": kept["n_divergent"]}
        return _parts("Chain", rng=kept["rng"], record=record, state=inner, **steps)

    n_topic_sweeps = n_warmup // 2 * (plan["init"] == "topics")
    schedule = Schedule(plan["n_sweeps"], n_warmup, thin, n_topic_sweeps, every, as_paper)
    pinned = bool((model._sees_labels and plan["n_labels"]) or report["found"].any())
    scale = *state["score_range_"], False, plan["label_prior"], plan["n_labels"], pinned
    return {
        "seed_": state["seed_"],
        "pipeline_": _parts(
            "Pipeline",
            "reader vocabulary unseen",
            (tokens, vocabulary, unseen),
            **pairing,
            rare=None,
        ),
        "scale_": _parts("Scale", "low high backwards form n_labels pinned", scale),
        "lexicon_report_": report,
        "empty_rows_": state["empty_rows_"],
        "ties_sorted_": False,
        "named_": None,
        "held_out_": None,
        "watched_": _parts("Watched", **watched) if plan["calibrate"] else None,
        "run_": _parts(
            "Run",
            problem=_parts("Problem", **state["problem"]),
            method=plan["method"],
            schedule=_parts("Schedule", **schedule._asdict()),
            rows=rows,
            chains=tuple(map(chain, state["chains"])),
            n_learned=min(n_done, n_warmup) // every * every if every else 0,
            halves=None,
        ),
    }


def _maps(model: Any, state: dict[str, Any]) -> dict[str, Any]:
    with as_misfit():
        names = "users items words starts n_users n_items n_words"
        reviews, (held_out, _, tried) = _parts("Reviews", names, state["reviews"]), state["data"]
        has_searched, seed = len(tried), int(state["seed_"])
    if has_searched:  # The mask was not kept, and a search that is made again needs one.
        held_out = search.hold_out(shapes.build(reviews, LAYOUTS[MAPS].schemas, {}, {}), seed)
    return _map_values(model, state, reviews, held_out)


@as_misfit()
def _map_values(model: Any, state: dict, reviews: Parts, held_out: Any) -> dict[str, Any]:
    plan, trials, (kept_mask, scores, tried) = state["plan"], state["trials"], state["data"]
    starts, searching = tuple(map(tuple, plan["starts"])), kept_mask is not None
    sigmas = [t["sigmas"] for t in trials] if tried.empty else tried.to_numpy()[:, :2].tolist()

    def chain(kept: dict[str, Any]) -> Parts:
        start = [all(map(np.array_equal, s, kept["nodes"], strict=True)) for s in starts].index(
            True
        )
        total = kept["total"] and _parts("Params", " ".join(Params._fields), kept["total"])
        notes = kept["sigmas"], start, tuple(kept["trace"]), tuple(kept["held_out"]), total
        record = _parts("Record", "sigmas start trace held_out total", notes)
        steps = {"n_steps": len(kept["trace"]) - 1, "n_divergent": kept["n_divergent"]}
        return _parts("Chain", rng=kept["rng"], record=record, state=kept["state"], **steps)

    model.init = "som"
    # None stood for our list where there was one, and now stands for none.
    cleaner = state["cleaner"]
    model.stop_words = "auto" if model.stop_words is None else model.stop_words
    listed = "auto" if cleaner["stop_words"] is None else cleaner["stop_words"]
    english = "en" if cleaner["language"] == "en" else None
    cleaner |= {"stop_words": stop_list(listed, FUNCTION_WORDS, english)}
    reader = _parts("Cleaner", **cleaner, phrases=True, lemmas=None)
    settings = "user_grid item_grid user_sigma item_sigma user_prior item_prior word_prior"
    chains = tuple(map(chain, trials))
    return {
        **{name: state[name] for name in ("seed_", "preparation_", "dropped_")},
        **{name: _ids(state[name]) for name in ("users_", "items_")},
        "pipeline_": _parts(
            "Pipeline",
            "reader vocabulary unseen pairs window rare",
            (reader, state["vocabulary_"], [], False, None, None),
        ),
        "head_name_": plan["head"],
        "run_": _parts(
            "Run",
            plan=_parts(
                "Plan",
                problem=_parts("Problem", settings, state["problem"], reviews=reviews),
                scores=scores,
                method=plan["method"],
                limits=_parts("Limits", "max_iter n_warmup tolerance", plan["limits"]),
                sigmas=tuple(dict.fromkeys(map(tuple, sigmas))),
                starts=starts,
                final_starts=None,
                held_out=held_out,
                stops_early=bool(plan["stops_early"]),
                seed=state["seed_"],
            ),
            search=chains if searching else (),
            final=() if searching else chains,
            tried=tried,
            best_iteration=plan["best_iteration"],
            worth=None,
        ),
    }


def _ids(old: pd.Index) -> pd.Index:
    """That release kept the text "7.0" apart from "7". Where a fit had both, both stay."""
    new = pd.Index(as_ids(old.to_numpy()), name=old.name)
    return old.where(new.duplicated(keep=False), new)


def _head(model: Any, old: dict[str, Any]) -> CnnHead | TermsHead | None:
    if not old:
        return None
    bounds = float(np.nanmin(model.run_.plan.scores)), float(np.nanmax(model.run_.plan.scores))
    if "weights" in old:
        return CnnHead(model.result_, bounds, old["mean"], old["spread"], old["weights"])
    users, items = (
        {n[5:]: v for n, v in old.items() if n[:4] == side} for side in ("user", "item")
    )
    return TermsHead(bounds, old["mean"], users, items)
