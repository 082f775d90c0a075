"""Pictures of a run's losses, and of a comparison."""

import io

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from .._table import Table

# A `$` in a user's name is not the start of a formula.
_PLAIN_TEXT = {"text.parse_math": False, "text.usetex": False}
_MARKERS = "os^Dv<>"


def printable(name: str) -> str:
    """A name on one line, with any control character spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def _saved(figure: Figure, format: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=format, dpi=110)
    return content.getvalue()


@matplotlib.rc_context(_PLAIN_TEXT)
def loss_plot(validations: Table) -> bytes:
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    steps = validations["step"]
    axes.plot(steps, validations["validation_bits"], "o-", color="#1f5799", label="the model")
    markov = validations["markov_bits"][0]
    if not np.isnan(markov):
        axes.axhline(markov, color="#d62839", linestyle="--", label="second-order Markov model")
    unit = "masked token" if np.isnan(markov) else "hidden base"
    axes.set(title="Loss on held-out windows", xlabel="step", ylabel=f"bits a {unit}")
    axes.legend(frameon=False)
    return _saved(figure, "png")


@matplotlib.rc_context(_PLAIN_TEXT)
def comparison_plot(table: Table, format: str) -> bytes:
    """Each model's macro-F1 on the left, and its difference from the first model's on the right."""
    models = list(map(printable, dict.fromkeys(table["model"])))
    count = len(models)
    tasks = list(zip(table["suite"][::count], table["task"][::count], strict=True))
    height = 1.6 + len(tasks) * (0.15 + 0.08 * count) + 0.25 * (count // 4)
    figure = Figure(figsize=(10, height), layout="constrained")
    panels = figure.subplots(1, min(2, count), sharey=True, squeeze=False)[0]
    places = np.arange(len(tasks))
    handles = []
    for at in range(count):
        rows = places + 0.8 * ((at + 0.5) / count - 0.5)
        colour = f"C{at}"
        style = dict(color=colour, marker=_MARKERS[at % len(_MARKERS)], markersize=5, linestyle="")
        handles += panels[0].plot(table["macro_f1"][at::count], rows, **style)
        if at > 0:
            panels[1].plot(table["difference"][at::count], rows, **style)
            panels[1].hlines(rows, table["low"][at::count], table["high"][at::count], colour)
    for panel in panels:
        for place in places[::2]:
            panel.axhspan(place - 0.5, place + 0.5, color="#f0f1f3", zorder=0)
    panels[0].set_yticks(places, [printable(f"{suite}: {task}") for suite, task in tasks])
    panels[0].set(xlabel="macro-F1", ylim=(len(tasks) - 0.5, -0.5))
    if count > 1:
        panels[1].axvline(0, color="#70747a", linewidth=1)
        panels[1].set_xlabel(f"difference from {models[0]}, with its 95% interval")
    legend = figure.legend(handles, ["model"] * count, loc="outside upper center", ncols=4)
    legend.set_frame_on(False)
    # A legend leaves out a label that begins with `_`, unless that is set afterwards.
    for text, model in zip(legend.get_texts(), models, strict=True):
        text.set_text(model)
    return _saved(figure, format)
