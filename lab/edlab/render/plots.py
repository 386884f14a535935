"""Draw a report's plots."""

import io
from itertools import cycle

from edlab.core.authorship import PNG_SOFTWARE
from edlab.render.text import printable
from edlab.report.model import Plot

_SPAN_COLOURS = (
    "#f3e3bd",
    "#cfe5d3",
    "#dcd6ee",
    "#f0d3d3",
    "#cde3f0",
    "#e4e4e4",
    "#e6f0c2",
    "#f5d9ee",
    "#e0cfbd",
    "#bfe8e3",
)


def to_png(plot: Plot) -> bytes:
    import matplotlib  # Slow to import, and most commands draw nothing.
    from matplotlib.figure import Figure

    # Labels may hold a user's text, in which a dollar sign is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(8, 3.6), dpi=120, layout="constrained")
        axes = figure.subplots()
        named: dict[str, str] = {}
        colours = cycle(_SPAN_COLOURS)
        for span in plot.spans:
            label = None if span.label in named else printable(span.label)
            colour = named.get(span.label) or named.setdefault(span.label, next(colours))
            axes.axvspan(span.start, span.end, color=colour, label=label, linewidth=0)
        for series in plot.series:
            axes.plot(
                series.x,
                series.y,
                "o" if series.style == "points" else ".-" if len(series.x) <= 30 else "-",
                drawstyle="steps-mid" if series.style == "steps" else "default",
                label=printable(series.label),
                linewidth=0.6 if len(series.x) > 500 else 1.3,
                markersize=4,
            )
        for label, level in plot.levels.items():
            axes.axhline(level, color="#b3261e", linestyle="--", linewidth=0.9)
            axes.annotate(
                printable(label),
                (1, level),
                xycoords=axes.get_yaxis_transform(),
                xytext=(-3, 2),
                textcoords="offset points",
                ha="right",
                color="#b3261e",
            )
        for is_log, axis, set_scale in (
            (plot.log_x, axes.xaxis, axes.set_xscale),
            (plot.log_y, axes.yaxis, axes.set_yscale),
        ):
            if is_log:
                set_scale("log")
                axis.set_major_formatter("{x:,.10g}")
                axis.set_minor_formatter("")
        axes.set_title(printable(plot.title), loc="left", wrap=True)
        axes.set(xlabel=printable(plot.x_label), ylabel=printable(plot.y_label))
        axes.spines[["top", "right"]].set_visible(False)
        if plot.series:
            figure.legend(loc="outside lower center", ncols=4, frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", metadata={"Software": PNG_SOFTWARE})
    return picture.getvalue()
