"""A plot of the evidence for each factor of a factorial model comparison."""

from perceptlib import cues
from perceptlib.cues.analysis.comparison import CRITERION_TITLES
from perceptlib.plots.fits import CHARACTER_WIDTH
from perceptlib.plots.style import BLUE, DARK_GRAY, GRAY, Plot, create_panels, escape_mathtext


def plot_factors(factorial: cues.Factorial) -> Plot:
    """Plot the estimated population frequency of each level, with one panel for each factor.

    Each bar is labelled with the number of subjects for whom its level is best. A dotted line marks
    equal frequencies.

    Parameters
    ----------
    factorial : Factorial
        The result of ``cues.factorial``.

    Returns
    -------
    Plot
        The first panel. Its ``save`` and ``table`` cover the whole figure.
    """
    table = factorial.to_frame()
    margin = 0.25 + CHARACTER_WIDTH * min(max(map(len, table.index.get_level_values("level"))), 30)
    height = 1.0 + 0.34 * max(len(table.loc[factor]) for factor in factorial.factors)
    panels = create_panels(len(factorial.factors), 2, (3.1 + margin, height), (margin, 0.55, 0.2, 0.35))
    for panel, factor in zip(panels, factorial.factors, strict=True):
        ax, levels = panel.ax, table.xs(factor)
        bars = ax.barh(range(len(levels)), levels["frequency"], 0.65, color=BLUE, alpha=0.45)
        ax.bar_label(bars, [f"best for {wins}" for wins in levels["wins"]], padding=3, size=8.5, c=DARK_GRAY)
        ax.axvline(1 / len(levels), color=GRAY, lw=1, ls=":", zorder=0)
        ax.set_yticks(range(len(levels)), [escape_mathtext(name[:30]) for name in levels.index])
        ax.set(xlim=(0, 1.3), xticks=[0, 0.25, 0.5, 0.75, 1], ylim=(len(levels) - 0.5, -0.5))
        panel.set_labels(factor.capitalize(), f"Share of people, by {CRITERION_TITLES[factorial.criterion]}")
    return panels[0].set_table(table.reset_index())
