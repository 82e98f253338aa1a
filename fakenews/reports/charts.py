"""Charts for the reports, as SVG data URLs."""

import base64
import io
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_COLORS = {"fake": "#b4430f", "real": "#1f6fb2"}


def _render_as_data_url[**Arguments](draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
    """Turn `draw(axes, ...)` into a function that returns the chart as an SVG data URL."""

    @wraps(draw)
    def render_chart(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        figure = Figure(figsize=(4.8, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, *args, **kwargs)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()

    return render_chart


@_render_as_data_url
def plot_curve(axes: Axes, x: list[float], y: list[float], x_label: str, y_label: str, marker: str = "") -> None:
    """Plot `y` against `x` in the unit square, with the diagonal."""
    axes.plot([0, 1], [0, 1], ":", color="gray")
    axes.plot(x, y, marker=marker, color=_COLORS["real"])
    axes.set(xlabel=x_label, ylabel=y_label)


@_render_as_data_url
def plot_history(axes: Axes, metrics: Mapping[str, list[float]]) -> None:
    """Plot each of `metrics` by epoch."""
    for name, values in metrics.items():
        axes.plot(range(1, len(values) + 1), values, marker="o", label=name.replace("val_", "validation "))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Epoch")
    axes.legend(frameon=False)


@_render_as_data_url
def plot_lengths(axes: Axes, by_label: Mapping[str, Mapping[str, Any]]) -> None:
    """Plot the length histogram of each label in `by_label`."""
    for offset, (label, summary) in zip((0.3, 0.7), by_label.items(), strict=True):
        counts = np.array(list(summary["histogram"].values()))
        positions = np.arange(len(counts))
        axes.bar(positions + offset, counts / counts.sum(), 0.4, label=label, color=_COLORS[label])
        axes.set_xticks(positions[::2], list(summary["histogram"])[::2])
    axes.set(xlabel="Words", ylabel="Fraction of articles")
    axes.legend(frameon=False)
