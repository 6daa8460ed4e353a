"""Outcomes as the table and the chart that the docs show."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.contest import OURS, Outcome


def tables(outcomes: Sequence[Outcome]) -> str:
    """One for each group, with its geometric mean if it has a name."""
    parts = []
    for group in dict.fromkeys(outcome.group for outcome in outcomes):
        own = [outcome for outcome in outcomes if outcome.group == group]
        if group:
            mean = statistics.geometric_mean(outcome.ratio for outcome in own)
            parts.append(f"{group}: the ratios have a geometric mean of {mean:.2f}.")
        parts.append(_table(own))
    return "\n\n".join(parts)


def _table(outcomes: Sequence[Outcome]) -> str:
    rows = [
        f"| {o.name} | {o.seconds[OURS] * 1e3:.4g} | {o.peer} | {o.seconds[o.peer] * 1e3:.4g} "
        f"| {o.ratio:.2f} |"
        for o in outcomes
    ]
    heading = "| Work | weftcl, ms | Quickest peer | Its ms | Peer / weftcl |"
    return "\n".join([heading, "|---|--:|---|--:|--:|", *rows])


def replace_section(page: Path, name: str, text: str) -> None:
    """Put `text` between the page's comments `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(opening)
    after = rest.split(closing)[1]
    page.write_text(f"{before}{opening}\n{text}\n{closing}{after}", encoding="utf-8")


def draw(outcomes: Sequence[Outcome], title: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1 + 0.28 * len(outcomes)), layout="constrained")
    axes = figure.subplots()
    ratios = [outcome.ratio for outcome in outcomes]
    colours = ["#2a78b5" if ratio >= 1 else "#d9822b" for ratio in ratios]
    axes.barh([outcome.name for outcome in outcomes], ratios, color=colours)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set(
        title=title, xlabel="the quickest peer's time over weftcl's; above 1, weftcl is quicker"
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "weftcl"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
