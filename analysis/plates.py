"""Plate diagrams of the three models. A test holds their arrows to the declarations."""

from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

RADIUS = 0.32


class Diagram(NamedTuple):
    """Each site's symbol, place and parents; each plate's label, left, bottom, right and top."""

    sites: dict[str, tuple[str, float, float, tuple[str, ...]]]
    plates: list[tuple[str, float, float, float, float]]


_EMITTED = ("topic", "sentiment", "word_probs")
_TOPIC_SITES = {
    "topic_shares": ("θ", 0, 1.6, ()),
    "sentiment_shares": ("π", 0, 0, ()),
    "word_probs": ("φ", 5, 0.8, ()),
    "topic": ("z", 1.6, 1.6, ("topic_shares",)),
    "sentiment": ("l", 1.6, 0, ("sentiment_shares", "topic")),
}
_TOPIC_PLATES = [
    ("documents", -0.9, -1.2, 4, 2.5),
    ("T", -0.6, -0.7, 0.6, 0.55),
    ("T × S", 4.4, 0.05, 5.6, 1.4),
]
DIAGRAMS = {
    "ljst": Diagram(
        _TOPIC_SITES | {"word": ("w", 3.1, 0.8, _EMITTED)},
        [*_TOPIC_PLATES, ("tokens", 1, -0.7, 3.7, 2.2)],
    ),
    "bi-ljst": Diagram(
        _TOPIC_SITES
        | {
            "first_word": ("$w_p$", 3.1, 1.5, _EMITTED),
            "second_word": ("$w_q$", 3.1, 0.1, _EMITTED),
        },
        [*_TOPIC_PLATES, ("biterms", 1, -0.7, 3.7, 2.2)],
    ),
    "tlcm": Diagram(
        {
            "user_classes": ("P(z|u)", -0.6, 1.6, ()),
            "item_classes": ("P(z|p)", -0.6, 0, ()),
            "word_probs": ("P(w|y)", 5, 0.8, ()),
            "user_class": ("$z_u$", 1, 1.6, ("user_classes",)),
            "noisy_user_class": ("$y_u$", 2.2, 1.6, ("user_class",)),
            "item_class": ("$z_p$", 1, 0, ("item_classes",)),
            "noisy_item_class": ("$y_p$", 2.2, 0, ("item_class",)),
            "word": ("w", 3.4, 0.8, ("noisy_user_class", "noisy_item_class", "word_probs")),
        },
        [
            ("users", -1.2, 0.9, 0, 2.2),
            ("items", -1.2, -0.7, 0, 0.6),
            ("tokens", 0.4, -0.7, 4, 2.2),
            ("K × L", 4.4, 0.05, 5.6, 1.4),
        ],
    ),
}


def plot_plates(model: str) -> Figure:
    """The diagram of "ljst", "bi-ljst" or "tlcm". Observed words are shaded."""
    sites, plates = DIAGRAMS[model]
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, left, bottom, right, top in plates:
        axes.add_patch(
            Rectangle((left, bottom), right - left, top - bottom, fill=False, color="0.5")
        )
        axes.text(right - 0.06, bottom + 0.06, label, ha="right", va="bottom", size=9, color="0.3")
    circles = {
        name: Circle((x, y), RADIUS, ec="black", fc="0.8" if name.endswith("word") else "white")
        for name, (_, x, y, _) in sites.items()
    }
    for name, (symbol, x, y, parents) in sites.items():
        axes.add_patch(circles[name])
        axes.text(x, y, symbol, ha="center", va="center", size=8 if "|" in symbol else 13)
        for parent in parents:
            arrow = {
                "arrowstyle": "-|>",
                "color": "black",
                "patchA": circles[parent],
                "patchB": circles[name],
            }
            axes.annotate("", (x, y), sites[parent][1:3], arrowprops=arrow)
    axes.set(xlim=(-1.3, 5.7), ylim=(-1.3, 2.6), aspect="equal")
    axes.set_axis_off()
    return figure
