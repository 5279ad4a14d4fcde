"""Traces and autocorrelations of a Gibbs sampler's chains."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from df_impute._arrays.array_types import Floats
from df_impute._display import figure_style
from df_impute._numerics import chain_mixing

_LAGS = 50


def traces(draws: Mapping[str, Floats]) -> Figure:
    """A row for each term's (chains, draws) array."""
    figure = figure_style.new_figure()
    figure.set_size_inches(9, 0.6 + 1.4 * len(draws))
    axes = figure.subplots(len(draws), 2, sharex="col", squeeze=False, width_ratios=(2, 1))
    for (name, own), (trace, memory) in zip(draws.items(), axes, strict=True):
        covariance = chain_mixing.autocovariance(own)[:, : _LAGS + 1]
        trace.plot(own.T, linewidth=0.4, alpha=0.7)
        trace.set_title(figure_style.label(name, 60), loc="left", fontsize="medium")
        memory.axhline(0, color="0.7", linewidth=0.8)
        memory.plot((covariance / covariance[:, :1]).T, linewidth=1)
        about = f"R-hat {chain_mixing.r_hat(own):.3f}, ESS {chain_mixing.effective_size(own):,.0f}"
        memory.set_title(about, loc="right", fontsize="medium")
        memory.set(ylim=(-0.25, 1), ylabel="autocorrelation")
    axes[-1, 0].set_xlabel("draw after burn-in")
    axes[-1, 1].set_xlabel("lag")
    return figure
