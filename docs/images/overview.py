"""Draws overview.png: python docs/images/overview.py"""

from pathlib import Path

from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from PIL import Image

import df_impute as dfi
from df_impute._diagnostics import distribution_plots, questionnaire_plots
from df_impute._diagnostics.completed_predictors import Completion
from df_impute._display import figure_style
from df_impute._estimation import coefficient_plot

imputed = dfi.datasets.household_survey(4000).impute(m=15, seed=1)
run = imputed._completed.run
model = imputed.regress("np.log(pay) ~ I(age / 10) + education + sex").to_frame()[1:]

figure = figure_style.new_figure(managed=False)
figure.set_size_inches(10.5, 2.9)
figure.get_layout_engine().set(wspace=0.06, w_pad=0.1, h_pad=0.08)
left, middle, right = (figure_style.tidy(axes) for axes in figure.subplots(1, 3))
below = {"loc": "upper center", "frameon": False, "fontsize": 8, "ncols": 3, "handlelength": 1}

names = ["employed", "pay", "smokes", "cigarettes", "health", "height", "weight", "bmi"]
questionnaire_plots.patterns(left, run.table, names, most=12)
keys = [Patch(color=colour, label=state) for state, colour in questionnaire_plots.STATES.items()]
left.legend(handles=keys, bbox_to_anchor=(0.5, -0.1), **below)
figure_style.heading(left, "Tell holes from skips")

distribution_plots.distribution(middle, Completion(run, 0), "weight")
keys = [
    Patch(color=figure_style.OBSERVED, label="observed"),
    Patch(color=figure_style.IMPUTED, label="imputed"),
    Line2D([], [], color=figure_style.INK, ls="--", lw=1, label="expected"),
]
middle.legend(handles=keys, bbox_to_anchor=(0.5, -0.1), **below)
figure_style.heading(middle, "Impute, and check")

labels = ["ten years older", "secondary school", "degree", "male"]
coefficient_plot.intervals(right, labels, model.reset_index(), reference=0)
right.set_xlabel("effect on log pay, with 95% interval", fontsize=8, labelpad=8)
figure_style.heading(right, "Pool, under the sample design")

path = Path(__file__).with_suffix(".png")
figure.savefig(path, dpi=150)
Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)
