"""The head of a topic model's report: what is praised, what is complained of, and where."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.comparisons import OVERALL
from opinionlab.estimators.topics.survey import Survey, titles
from opinionlab.inference.recurrence import RECURRING
from opinionlab.report.blocks import Block, Card, Side, quoted
from opinionlab.report.grouping import MAX_PERIODS, Grouping
lazy from opinionlab.analysis.plots import plot_opinions

FALSE_CLAIM_RATE = 0.05  # For all the differences or effects of one table together.
MIN_TEXTS, MIN_COMPARED = 10, 30  # Behind a finding, and behind a difference.
N_LISTED, N_WORDS, N_QUOTES = 4, 4, {"complaint": 3, "praise": 2}
NO_SKILL = (
    "Nothing shows that the scores follow the words, so no praise or complaint can be told apart."
)


def blocks(model: Any, table: pd.DataFrame, survey: Survey) -> Iterator[Block]:
    """The findings, each topic's card, and the comparisons."""
    opinions, quotes = survey.opinions(), quoted(survey.quotations())
    yield Block("", "", _spelled_out(opinions), "opinions")
    yield Block("", "", quotes, "quotations")
    opinions = opinions.assign(title=titles(opinions), stability=model.topics()["stability"])
    opinions["is_firm"] = survey.judge.is_named | ~(opinions["stability"] < RECURRING)
    for side, share in (("complaint", "complaints"), ("praise", "praise")):
        opinions[f"n_{side}"] = (opinions[share] * opinions["mentions"]).fillna(0).round()
    effects = survey.topic_effects(table["score"]) if model.scale_.n_labels else None
    if effects is not None:
        yield Block("", "", effects, "topic_effects")

    if not survey.is_telling:
        yield Block("Findings", "Findings", NO_SKILL, printed=True)
    else:
        yield Block("Findings", "Complaints", _most(opinions, "complaint"), printed=True)
        yield Block("Findings", "Praise", _most(opinions, "praise"), printed=True)
    if effects is not None:
        yield Block("Findings", "What moves the rating", _moves(effects, opinions), printed=True)
    comparisons = Grouping(**table.attrs.get("grouping", {})).keys(table)
    tables = {name: survey.sentiment_by(keys) for name, keys in comparisons.items()}
    for name, tidy in tables.items():
        title = "By " + " and ".join(map(str, tidy.index.names[:-1]))
        yield Block("", "", tidy, f"sentiment_by_{name}")
        if survey.is_telling and name != "group_and_date":
            yield Block("Findings", title, _differences(tidy, opinions), printed=True)

    if survey.is_telling:
        counts = opinions.set_index("title")[["n_complaint", "n_praise"]]
        figure = plot_opinions(counts.set_axis(["complaints", "praise"], axis=1))
        yield Block("Findings", "Texts with complaints and with praise, by topic", figure)
        yield Block("Opinions", "", _how_to_read(survey))
        ranked = opinions.sort_values(["is_firm", "n_complaint"], ascending=False, kind="stable")
        for topic, row in ranked.iterrows():
            yield Block("Opinions", "", _card(row, quotes[quotes["topic"] == topic], survey))
        for name, tidy in tables.items():
            if name != "group_and_date":
                yield from _comparison(tidy, opinions, is_by_date=name == "date")


def _spelled_out(opinions: pd.DataFrame) -> pd.DataFrame:
    names = "complaint_words", "praise_words"
    return opinions.assign(**{name: opinions[name].map(_counted) for name in names})


def _counted(words: dict[str, int]) -> str:
    return ", ".join(f"{word} ({n_texts:,})" for word, n_texts in words.items())


def _most(opinions: pd.DataFrame, side: str) -> list[str] | str:
    """The topics with the most texts on one side."""
    rows = opinions[opinions["is_firm"] & (opinions[f"n_{side}"] >= MIN_TEXTS)]
    lines = []
    for _, row in rows.nlargest(N_LISTED, f"n_{side}").iterrows():
        n_texts, words = row[f"n_{side}"], ", ".join([*row[f"{side}_words"]][:N_WORDS])
        lines.append(
            f"`{row['title']}`: {n_texts:,.0f} texts, {n_texts / row['mentions']:.0%} of those "
            f"that mention it.{f' They say: {words}.' if words else ''}"
        )
    return lines or f"No topic that recurs has {MIN_TEXTS} such texts."


def _moves(effects: pd.DataFrame, opinions: pd.DataFrame) -> list[str]:
    lines, n_tests = [], effects[["mention_p", "complaint_p"]].count().sum()
    stories = {"complaint": "complain of `{}` rate {} than others that mention it"}
    stories["mention"] = "mention `{}` rate {} than those that do not"
    for kind, story in stories.items():
        is_clear = (effects[f"{kind}_p"] * n_tests < FALSE_CLAIM_RATE) & opinions["is_firm"]
        sizes = effects[kind][is_clear].abs().nlargest(N_LISTED if kind == "complaint" else 2)
        for topic in sizes.index:
            told = story.format(opinions["title"][topic], _change(effects.loc[topic], kind))
            lines.append(f"Texts that {told}.")
    if lines:
        lines.append("The other topics and the length are held equal. These need not be causes.")
    elif n_tests:
        lines.append("No topic goes with a higher or lower rating, beyond chance.")
    if not effects["complaint"].count():
        lines.append("Too few ratings follow the words to tell what a complaint does.")
    return lines


def _change(row: pd.Series, name: str) -> str:
    """Such as "0.52 lower (0.41 to 0.63)"."""
    low, high = sorted(abs(row[f"{name}_{end}"]) for end in ("lower", "upper"))
    side = "higher" if row[name] > 0 else "lower"
    return f"{abs(row[name]):.2f} {side} ({low:.2f} to {high:.2f})"


def _are_clear(tidy: pd.DataFrame) -> pd.Series:
    """Which differences are beyond chance. Small groups are too skewed for such small p-values."""
    p_values = tidy["p_value"].where(tidy["mentions"] >= MIN_COMPARED)
    return p_values * p_values.count() < FALSE_CLAIM_RATE


def _differences(tidy: pd.DataFrame, opinions: pd.DataFrame) -> list[str] | str:
    firm = [OVERALL, *opinions.index[opinions["is_firm"]]]
    clear = tidy[_are_clear(tidy) & tidy.index.isin(firm, level=-1)]
    lines = []
    for (group, topic), row in clear.nsmallest(N_LISTED, "p_value").iterrows():
        subject = "texts as a whole score" if topic == OVERALL else "`{}` scores"
        subject = subject.format(opinions["title"].get(topic))
        change = _change(row, "difference")
        lines.append(f"In `{_named(group)}`, {subject} {change} than elsewhere.")
    if not tidy["p_value"][tidy["mentions"] >= MIN_COMPARED].count():
        return f"Nothing was compared: that takes two groups, and {MIN_COMPARED} texts in one."
    return lines or f"No difference is beyond chance, where there are {MIN_COMPARED} mentions."


def _named(group: Any) -> str:
    return "(none)" if pd.isna(group) else str(group)


def _comparison(tidy: pd.DataFrame, opinions: pd.DataFrame, is_by_date: bool) -> Iterator[Block]:
    marks = np.where(_are_clear(tidy), np.where(tidy["difference"] > 0, " ▲", " ▼"), "")
    cells = tidy["score"].map("{:.2f}".format) + marks
    cells = cells.where(tidy["mentions"] >= MIN_TEXTS, "").to_numpy().reshape(-1, len(opinions) + 1)
    whole = tidy.iloc[:: len(opinions) + 1].droplevel(-1)
    table = pd.DataFrame(cells, whole.index.map(_named), ["all", *opinions["title"]])
    table.insert(0, "texts", whole["texts"].to_numpy(), allow_duplicates=True)
    largest = np.argsort(-whole["texts"].to_numpy(), kind="stable")
    shown = table.tail(MAX_PERIODS) if is_by_date else table.iloc[largest[:MAX_PERIODS]]
    yield Block("Comparisons", f"Mean scores by {whole.index.name}", shown)
    which = f"The {'last' if is_by_date else 'largest'} {len(shown)} of {len(table):,} are shown. "
    note = (
        f"▲ and ▼ differ from the other rows beyond chance. A score needs {MIN_TEXTS} mentions. "
        "The tables beside this page have every score, with its interval."
    )
    yield Block("Comparisons", "", which * (len(shown) < len(table)) + note)


def _how_to_read(survey: Survey) -> str:
    sides = ("above", "below") if survey.scale.backwards else ("below", "above")
    complaint, praise = (f"{side} {cut:.3g}" for side, cut in zip(sides, survey.cuts, strict=True))
    return (
        "A text's score for a topic is the model's reading of its passages about that topic: a "
        f"complaint {complaint}, and praise {praise}. Each word has its number of texts. Ranges "
        "are 95% intervals for other texts like these, and leave out the model's misreadings."
    )


def _card(row: pd.Series, quotes: pd.DataFrame, survey: Survey) -> Card:
    if not row["mentions"]:
        return Card(row["title"], f"No text clearly mentions it. Its words are {row['words']}.", ())
    bounds = f" ({row['score_lower']:.3g} to {row['score_upper']:.3g})"
    summary = (
        f"Mentioned in {row['mentions']:,} of {len(survey.rows):,} texts, with a mean score of "
        f"{row['score']:.3g}{bounds * pd.notna(row['score_lower'])}. Its words: {row['words']}."
    )
    if not row["is_firm"]:
        summary += " This topic does not recur in other texts like these, so it may be chance."
    sides = []
    for side, share in (("complaint", "complaints"), ("praise", "praise")):
        low, high = row[f"{share}_lower"], row[f"{share}_upper"]
        heading = f"{share.capitalize()}: {row[share]:.0%} ({low:.0%} to {high:.0%})"
        own = quotes[quotes["side"] == side].head(N_QUOTES[side])
        said = [*zip(own["text"], own["row"], strict=True)]
        sides.append(Side(side, heading, row[share], _counted(row[f"{side}_words"]), said))
    return Card(row["title"], summary, tuple(sides))
