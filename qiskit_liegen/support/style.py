"""The look that all plots share. No plot touches pyplot or the caller's Matplotlib settings."""

from io import BytesIO
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The Okabe–Ito colours, which stay apart for colour-blind readers.
BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
GREY = "#555555"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, GREY)
MARKERS = "osD^v<"


def new_figure(panels: int = 1, *, width: float = 4.2, height: float = 3.2) -> tuple["Figure", Any]:
    """Return a figure, which shows itself in a notebook, and its axes from left to right."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * panels, height), layout="constrained")
    figure._repr_png_ = lambda: png(figure)  # type: ignore[attr-defined]
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e8e8e8", linewidth=0.6)
        panel.set_axisbelow(True)
    return figure, axes


def label(panel: Any, x: str, y: str, title: str = "", *, legend: bool = True) -> None:
    """Name the axes, and add a legend if anything has a label."""
    panel.set(xlabel=x, ylabel=y)
    panel.set_title(title, loc="left", fontsize=10)
    if legend and panel.get_legend_handles_labels()[0]:
        panel.legend(frameon=False, fontsize=8)


def plain(text: str) -> str:
    """Return a user's text so that Matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")


def png(figure: "Figure", dpi: int = 110) -> bytes:
    """Return the figure as a PNG file."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()
