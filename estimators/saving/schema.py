"""Format 2: every value that a saved model holds. A change here is a new format."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from math import prod
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from opinionlab.analysis.alignment import Alignment
from opinionlab.analysis.skill import Skill
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.pipeline import Pipeline, Reader
from opinionlab.corpus.preparation import Cleaner
from opinionlab.corpus.seeds import Seed
from opinionlab.corpus.vocabulary import best_first
from opinionlab.estimators.maps import heads as map_heads
from opinionlab.estimators.maps import search
from opinionlab.estimators.maps.habits import N_SIGNALS, HabitsHead, Members
from opinionlab.estimators.maps.portraits import Portrait
from opinionlab.estimators.methods import map_method, topic_method
from opinionlab.estimators.registry import DECLARED, MAPS, TOPICS, Family
from opinionlab.estimators.saving.shapes import (
    Schema,
    Sizes,
    Spec,
    array,
    listed,
    matrix,
    maybe,
    named,
    of,
    one_of,
    several,
    size,
)
from opinionlab.estimators.topics.heads import CalibratedHead, PaperHead, Trust
from opinionlab.estimators.topics.named import Named
from opinionlab.estimators.topics.scale import Scale
from opinionlab.estimators.topics.smoothing import Smoothing
from opinionlab.estimators.topics.watched import HeldOut, Watched
from opinionlab.estimators.topics.wording import Wording
from opinionlab.inference.driver import Chain
from opinionlab.inference.ljst import leg, run
from opinionlab.inference.ljst import problem as ljst
from opinionlab.inference.ljst.result import Result as TopicResult
from opinionlab.inference.ljst.schedule import Schedule
from opinionlab.inference.ljst.stability import Halves
from opinionlab.inference.misfit import Misfit
from opinionlab.inference.tlcm import problem as tlcm
from opinionlab.inference.tlcm import trial
from opinionlab.inference.tlcm.result import Result as MapResult


class Layout(NamedTuple):
    """A family's file.

    Attributes:
        always, finished, training: the estimator's attributes that every file holds, those that a
            finished fit adds, and those that only a resumable file holds.
        schemas: of its classes, by their names in the file.
        derived: the axes whose sizes follow from others'.
        to_share: a finished model as a file for others holds it.
    """

    always: dict[str, Spec]
    finished: dict[str, Spec]
    training: dict[str, Spec]
    schemas: dict[str, Schema]
    derived: dict[str, Callable[[Sizes], int]]
    to_share: Callable[[Any], Any] = lambda model: model


WHOLE = of(Integral)
NUMBER = of(Real)
FLAG = of(bool)
WORDS = of(frozenset)
TABLE = of(pd.DataFrame)
PAIR, NUMBERS = several(NUMBER, NUMBER), listed("_", tuple, NUMBER)
STRUCTURE = one_of("ljst", "jst", "tsm")
floats, ints = partial(array, "f"), partial(array, "iu")
STARTS = listed("_", tuple, several(ints("user", "user_class"), ints("item", "item_class")))


def _schema(kind: type, build: Any = None, needs: tuple = (), **fields: Spec) -> Schema:
    return Schema(kind, fields, build, needs)


def _grid(axis: str) -> Spec:
    return lambda grid, sizes: several(WHOLE, WHOLE)(grid, sizes) and size(axis)(prod(grid), sizes)


def _members(axis: str) -> Spec:
    return lambda side, sizes: (
        isinstance(side, Members) and all(size(axis)(len(each), sizes) for each in side[:3])
    )


def _portrait(side: str, other: str) -> Spec:
    def spec(found: Any, sizes: Sizes) -> bool:
        if not isinstance(found, Portrait) or found.partners.max(initial=0) >= sizes[other]:
            return False
        axes = dict.fromkeys(vars(found), f"{side}_class") | {"agreement": side}
        return all(size(axis)(len(getattr(found, name)), sizes) for name, axis in axes.items())

    return spec


def _documents(words: np.ndarray, starts: np.ndarray) -> Documents:
    if not len(starts) or (np.diff(starts, prepend=0) < 0).any() or starts[-1] != len(words):
        raise Misfit("Its documents do not fit their words.")
    return Documents(words, starts)


def _topic_run(method: str, schedule: Schedule, **fields: Any) -> run.Run:
    chosen = topic_method(method, schedule.n_warmup, schedule.n_topic_sweeps, schedule.in_lanes)
    problem, thin, like = fields["problem"], schedule.thin, None
    if not chosen.restore and method not in DECLARED:  # A method checks the state that it restores.
        like = _shapes(chosen.init(problem, np.random.default_rng(0)))
    for chain in fields["chains"]:
        state, record = chain.opened(chosen, problem)[1], chain.record
        n_draws = len(range(schedule.n_warmup % thin or thin, chain.n_steps + 1, thin))
        if not len(record.log_joints) == len(record.cell_counts) == n_draws:
            raise Misfit("Its traces do not fit its sweeps.")
        if like and chain.n_steps >= 0 and _shapes(state) != like:
            raise Misfit("Its chains do not fit their corpus.")
    return run.Run(method=chosen, schedule=schedule, **fields)


def _shapes(state: Any) -> Any:
    return isinstance(state, dict) and {name: np.shape(part) for name, part in state.items()}


def _with_sorted_ties(model: Any) -> Any:
    """Format 1 numbered equally frequent words in corpus order, which spells out texts."""
    if model.ties_sorted_:
        return model
    shared, result, head = copy(model), model.result_, model.head_
    counts = result.sums(0).sum(axis=(0, 2, 3)) / result.n_kept
    order = best_first(counts.round(), model.vocabulary_)
    shared.pipeline_ = replace(model.pipeline_, vocabulary=[model.vocabulary_[n] for n in order])
    sums = tuple(part[np.append(order, order + len(order))] for part in result.word_sums)
    shared.result_ = replace(result, word_prior=result.word_prior[:, order], word_sums=sums)
    if isinstance(head, CalibratedHead):
        polarity = np.append(head.polarity[order], head.polarity[len(order) :])
        shared.head_ = replace(head, polarity=polarity)
    shared.ties_sorted_ = True
    return shared


def _map_plan(method: str, limits: trial.Limits, **fields: Any) -> search.Plan:
    return search.Plan(method=map_method(method, limits.n_warmup), limits=limits, **fields)


def _map_run(**fields: Any) -> search.Run:
    found = search.Run(**fields)
    if not found.chains or any(c.record.start >= len(found.plan.starts) for c in found.chains):
        raise Misfit("Its chains do not fit their starts.")
    for chain, course in zip(found.chains, found.trials, strict=True):
        chain.opened(course.method, course.problem)
    return found


def _shared(reader: type, record: type) -> dict[str, Schema]:
    """The schemas that both families have."""
    return {
        "Pipeline": _schema(
            Pipeline,
            reader=of(reader),
            vocabulary=listed("word", list, of(str)),
            unseen=listed("unseen", list, of(str)),
            pairs=FLAG,
            window=maybe(WHOLE),
            rare=maybe(array("b", "word")),
        ),
        "Skill": _schema(Skill, rmse=NUMBER, mean_rmse=NUMBER, n_labels=WHOLE, p_value=NUMBER),
        "Chain": _schema(
            Chain,
            rng=of(np.random.Generator),
            record=of(record),
            state=of(object),
            n_steps=WHOLE,
            n_divergent=WHOLE,
        ),
    }


_TOPICS = Layout(
    always={
        "seed_": WHOLE,
        "pipeline_": of(Pipeline),
        "scale_": of(Scale),
        "lexicon_report_": TABLE,
        "empty_rows_": ints("_"),
        "ties_sorted_": FLAG,
        "named_": maybe(of(Named)),
    },
    finished={"result_": of(TopicResult), "head_": of(PaperHead, CalibratedHead)},
    training={"run_": of(run.Run), "watched_": maybe(of(Watched)), "held_out_": maybe(of(HeldOut))},
    derived={
        "cell": lambda n: n["topic"] * n["level"],
        "group_word": lambda n: 2 * n["word"],
        "half": lambda n: 2,
        "known": lambda n: n["word"] + n["unseen"],
        "feature": lambda n: 3 + n["level"] + n["topic"],
        "subject": lambda n: n["named"] + 1,
        "row": lambda n: 2 * n["word"] + n.get("number", 0),
        "watched_start": lambda n: n["watched"] + 1,
    },
    to_share=_with_sorted_ties,
    schemas=_shared(Reader, leg.Record)
    | {
        "Reader": _schema(
            Reader,
            stop_words=WORDS,
            negation=FLAG,
            columns=maybe(listed("_", list, of(str))),
            phrases=FLAG,
            language=maybe(of(str)),
            fillers=WORDS,
            inert=WORDS,
        ),
        "Named": _schema(
            Named,
            names=listed("named", list, of(str)),
            seeds=listed("_", tuple, of(Seed)),
            report=TABLE,
            counts=floats("word subject"),
            level_counts=floats("word named level"),
            stability=floats("named"),
            share_errors=floats("named"),
            scores=floats("named"),
            score_errors=floats("named"),
        ),
        "Seed": _schema(
            Seed, topic=lambda n, _: isinstance(n, int) and n >= 0, forms=listed("_", tuple, WORDS)
        ),
        "Wording": _schema(Wording, keys=array("u", "key"), weights=floats("key")),
        "HeldOut": _schema(HeldOut, rows=ints("watched"), predictions=floats("watched")),
        "Scale": _schema(
            Scale,
            low=NUMBER,
            high=NUMBER,
            backwards=FLAG,
            form=one_of("linear", "paper"),
            n_labels=WHOLE,
            pinned=FLAG,
        ),
        "Result": _schema(
            TopicResult,
            structure=STRUCTURE,
            topic_prior=floats("topic"),
            word_prior=floats("level word"),
            level_kinds=ints("level"),
            word_sums=listed("chain", tuple, matrix("group_word cell")),
            log_joints=floats("chain draw"),
            cell_counts=ints("chain draw cell"),
            n_sweeps=WHOLE,
            n_kept=lambda n, sizes: isinstance(n, int) and 0 < n <= sizes["draw"],
            n_divergent=WHOLE,
            samples=FLAG,
            max_kept=WHOLE,
            label_errors=maybe(floats("topic")),
            stability=maybe(floats("topic")),
            text_shifts=maybe(floats("topic")),
        ),
        "PaperHead": _schema(PaperHead, needs=("result_", "scale_"), seed=WHOLE),
        "CalibratedHead": _schema(
            CalibratedHead,
            needs=("result_",),
            seed=WHOLE,
            polarity=floats("known"),
            multiplicity=NUMBER,
            smoothing=of(Smoothing),
            weights=floats("chain feature"),
            wording=of(Wording),
            trust=of(Trust),
        ),
        "Smoothing": _schema(
            Smoothing, shrinkage=NUMBER, tilt=NUMBER, topic_shrinkage=NUMBER, level_mass=NUMBER
        ),
        "Trust": _schema(
            Trust, errors=floats("_"), skill=maybe(of(Skill)), chain_noise=maybe(NUMBER)
        ),
        "Run": _schema(
            run.Run,
            _topic_run,
            problem=of(ljst.Problem),
            method=one_of(*TOPICS.methods),
            schedule=of(Schedule),
            rows=matrix("row unit"),
            chains=listed("chain", tuple, of(Chain)),
            n_learned=WHOLE,
            halves=maybe(of(Halves)),
        ),
        "Halves": _schema(
            Halves, words=ints("searched", below="word"), topics=floats("_ half topic searched")
        ),
        "Problem": _schema(
            ljst.Problem,
            words=ints("unit _"),
            doc_starts=ints("_"),
            topic_prior=floats("topic"),
            sentiment_prior=floats("_ level"),
            word_prior=floats("level word"),
            structure=STRUCTURE,
        ),
        "Schedule": _schema(
            Schedule,
            n_sweeps=WHOLE,
            n_warmup=WHOLE,
            thin=lambda n, _: isinstance(n, int) and n > 0,
            n_topic_sweeps=WHOLE,
            learn_every=WHOLE,
            paper_updates=FLAG,
            in_lanes=FLAG,
            max_warmup=WHOLE,
            max_kept=WHOLE,
        ),
        "Record": _schema(
            leg.Record,
            sums=matrix("row cell"),
            log_joints=floats("_"),
            cell_counts=ints("_ cell"),
            last_cells=maybe(ints("unit", below="cell")),
        ),
        "Watched": _schema(
            Watched,
            words=ints("number", below="word"),
            documents=lambda value, sizes: (
                isinstance(value, Documents) and ints("_", below="number")(value.words, sizes)
            ),
            labels=floats("watched"),
            polarity=floats("known"),
            multiplicity=NUMBER,
            smoothing=of(Smoothing),
            rows=maybe(ints("watched")),
            wording=of(Wording),
            evidence=maybe(floats("watched")),
        ),
        "Documents": _schema(Documents, _documents, words=ints("_"), starts=ints("watched_start")),
    },
)

_MAPS = Layout(
    always={
        "seed_": WHOLE,
        "pipeline_": of(Pipeline),
        "users_": listed("user", pd.Index),
        "items_": listed("item", pd.Index),
        "preparation_": TABLE,
        "dropped_": TABLE,
        "head_name_": one_of(*map_heads.NAMES),
    },
    finished={
        "result_": of(MapResult),
        "head_": maybe(of(HabitsHead, map_heads.TermsHead, map_heads.CnnHead)),
        "alignment_": of(Alignment),
        "search_": TABLE,
        "worth_": maybe(TABLE),
        "portraits_": maybe(several(_portrait("user", "item"), _portrait("item", "user"))),
    },
    training={"run_": of(search.Run)},
    derived={
        "any_user": lambda n: n["user"] + 1,
        "any_item": lambda n: n["item"] + 1,
        "signal": lambda n: N_SIGNALS,
        "signal_and_count": lambda n: N_SIGNALS + 1,
    },
    schemas=_shared(Cleaner, trial.Record)
    | {
        "Cleaner": _schema(
            Cleaner,
            max_length=maybe(WHOLE),
            language=maybe(of(str)),
            stop_words=WORDS,
            phrases=FLAG,
            lemmas=maybe(named(of(str))),
        ),
        "Result": _schema(
            MapResult,
            params=of(tlcm.Params),
            grids=several(_grid("user_class"), _grid("item_class")),
            sigmas=PAIR,
            priors=several(floats("user_class"), floats("item_class"), floats("word")),
            word_counts=ints("word"),
            traces=listed("start", tuple, floats("_")),
            reasons=listed("start", tuple, of(str)),
            best_start=lambda n, sizes: isinstance(n, int) and 0 <= n < sizes["start"],
            n_warmup=WHOLE,
            n_divergent=WHOLE,
            samples=FLAG,
        ),
        "Params": _schema(
            tlcm.Params,
            user_classes=floats("user user_class"),
            item_classes=floats("item item_class"),
            word_probs=floats("user_class item_class word"),
        ),
        "TermsHead": _schema(
            map_heads.TermsHead,
            bounds=PAIR,
            mean=NUMBER,
            user_terms=named(floats("any_user")),
            item_terms=named(floats("any_item")),
        ),
        "HabitsHead": _schema(
            HabitsHead,
            bounds=PAIR,
            means=floats("signal"),
            word_weights=floats("word"),
            sides=several(_members("any_user"), _members("any_item")),
            products=floats("signal signal"),
            skill=maybe(of(Skill)),
        ),
        "Members": _schema(
            Members,
            offsets=floats("_ signal"),
            counts=floats("_"),
            classes=floats("_"),
            penalties=floats("signal"),
            typical=NUMBER,
            weights=floats("signal_and_count"),
        ),
        "Portrait": _schema(
            Portrait,
            stability=floats("_"),
            agreement=floats("_"),
            words=floats("_ word"),
            ratings=floats("_"),
            rating_errors=floats("_"),
            partners=ints("_ _"),
        ),
        "CnnHead": _schema(
            map_heads.CnnHead,
            needs=("result_",),
            bounds=PAIR,
            mean=NUMBER,
            spread=NUMBER,
            weights=named(of(np.ndarray)),
        ),
        "Alignment": _schema(
            Alignment,
            order=ints("start user_class item_class"),
            distance=floats("start"),
            stability=floats("user_class"),
        ),
        "Run": _schema(
            search.Run,
            _map_run,
            plan=of(search.Plan),
            search=listed("_", tuple, of(Chain)),
            final=listed("_", tuple, of(Chain)),
            tried=TABLE,
            best_iteration=maybe(WHOLE),
            worth=maybe(TABLE),
        ),
        "Plan": _schema(
            search.Plan,
            _map_plan,
            problem=of(tlcm.Problem),
            scores=floats("review"),
            method=one_of(*MAPS.methods),
            limits=of(trial.Limits),
            sigmas=listed("_", tuple, PAIR),
            starts=STARTS,
            final_starts=maybe(STARTS),
            held_out=maybe(array("b", "review")),
            stops_early=FLAG,
            seed=WHOLE,
        ),
        "Problem": _schema(
            tlcm.Problem,
            reviews=of(tlcm.Reviews),
            user_grid=_grid("user_class"),
            item_grid=_grid("item_class"),
            user_sigma=NUMBER,
            item_sigma=NUMBER,
            user_prior=floats("user_class"),
            item_prior=floats("item_class"),
            word_prior=floats("word"),
        ),
        "Reviews": _schema(
            tlcm.Reviews,
            users=ints("review"),
            items=ints("review"),
            words=ints("_"),
            starts=ints("_"),
            n_users=size("user"),
            n_items=size("item"),
            n_words=size("word"),
        ),
        "Limits": _schema(trial.Limits, max_iter=WHOLE, n_warmup=WHOLE, tolerance=NUMBER),
        "Record": _schema(
            trial.Record,
            sigmas=PAIR,
            start=WHOLE,
            trace=NUMBERS,
            held_out=NUMBERS,
            total=maybe(of(tlcm.Params)),
        ),
    },
)

LAYOUTS: dict[Family, Layout] = {TOPICS: _TOPICS, MAPS: _MAPS}
