"""The constants of the planner and of the default method, each with its reason.

Rerun `benchmarks.validity`, `benchmarks.relations` and `benchmarks.populations` after changing one.
Sizes of samples and batches, and guards against overflow, stand beside the code that they serve.
"""

# Answers that never meet

# Chance leaves a cell with this expected count empty about once in 8,000 times.
EXPECTED_MEETINGS = 9.0
# A column's answers are held as the bits of one word, whose last bit stands for all the rest.
MOST_ANSWERS = 63
# Two columns hold each other in place if chance would put this share of rows in empty cells.
BINDING_SHARE = 0.1

# The default method

# Classes get up to this many scores. The tree sees them all, and the first few get an index.
MOST_SCORES = 12
INDEXED_SCORES = 3
# A leaf must hold enough donors for their bootstrap weights to vary the draws.
LEAST_LEAF = 20
# What a split must remove from the sum of squares, in variances. The best of some hundred splits
# by chance removes about 12, and each further output adds to that.
SPLIT_VARIANCES = 20.0
SPLIT_VARIANCES_OF_AMOUNTS = 34.0
SPLIT_VARIANCES_PER_OUTPUT = 6.0
# The donors on each side of a recipient, as a multiple of the root of their number. Wider windows
# blur the index, and narrower ones repeat the same donors.
WINDOW = 0.25
# An amount is shifted along the index, so its donors may come from further away.
WINDOW_OF_AMOUNTS = 0.5
LEAST_WINDOW = 2.0
# Few neighbours share a bracket, and among so few the weights would not vary.
WINDOW_WITHIN_BRACKETS = 4.0
# The share of all donors, for candidates among which an outcome's likelihood will choose.
WINDOW_OF_CANDIDATES = 0.125
# Donors that compete for each draw. A tilt among k of them achieves (k - 1) / k of its aim.
CANDIDATES = 6
# Fewer serve for a draw that a later sweep replaces, or that is itself only a candidate.
FEW_CANDIDATES = 3
# Conjugate-gradient steps for the slopes that are left within the neighbourhoods.
REFINING_STEPS = 2
# With fewer donors for each term, those slopes would be mostly noise.
DONORS_PER_LOCAL_SLOPE = 12
# In a frame with over 100 terms, trees and rough fits keep to so many of the strongest.
STRONGEST_TERMS = 32
# The first sweeps only carry a chain away from its random start, so rough fits will do.
ROUGH_SWEEPS = 3
ROUGH_DONORS = 1000

# Reach beyond the observed range

# So many recipients must be predicted beyond the donors that chance would put them there this
# rarely. Each prediction must clear the donors' by this many standard errors.
REACH_CHANCE = 0.001
REACH_ERRORS = 2.0
# Below this residual deviation a relation is nearly exact, and fewer recipients will do.
NEARLY_EXACT = 0.1
# The furthest draw may lie this many times as far out as the last recipient that was needed.
REACH_FACTOR = 3.0
# On less evidence, draws may pass an end by a short share of the range. The fit must explain half
# the variance, and clipping must cost the mean this many standard errors, and a slope some more.
SHORT_REACH = 0.2
STRONG_FIT = 0.7
TOLERATED_BIAS = 0.02
# The share of the largest amounts whose spacing says how far an open bracket's tail goes.
TAIL_SHARE = 0.1

# Recipients who lie far from every donor

# A value is a code, and no amount, if this many recipients share it, hardly any donor does, and
# it lies this many deviations from what the other columns predict.
SHARING_RECIPIENTS = 5
FAR_DEVIATIONS = 5.0

# Steps

# Each pattern of holes among linked columns costs a fit, so only the commonest get their own.
MOST_BLOCKS = 7
# So few cells cannot move an estimate by mixing slowly, and are not worth a fit in every sweep.
FEW_CELLS = 4
# Fewer donors than this are no ground for a model of their own, or for a rule.
ENOUGH_DONORS = 50
# A wave gets its own model if it has so many donors for each term. With fewer, the fit would set
# the few people who change their answer apart from every recipient.
WAVE_DONORS_PER_TERM = 12
# Where fewer people stay with their answer, repeats are mostly the work of stable predictors.
# Copying them would hide what the changing predictors do.
LEAST_STAYING = 0.5
# With more than this share of a column missing, a chain needs twice the sweeps.
MUCH_MISSING = 0.35
SWEEPS = 5

# Near-copies

# A near-copy leaves at most this share of the other column's variation unexplained.
UNEXPLAINED = 0.15
# Below this share of the holes, a frozen row here and there cannot move an estimate.
SHARED_HOLES = 0.02

# Wild values

# A gap this many times the range of the rest, with at most so few values beyond it.
WILD_GAP = 10
FEW_WILD, FEW_WILD_SHARE = 3, 0.001
# Another column bears such a value out if the row is this many middle ranges out in it too.
BORNE_OUT = 3

# Thinning

# More donors than this for each recipient, past a base, narrow an interval by under 1%.
BASE_DONORS = 2500
DONORS_PER_RECIPIENT = 8
# A fit takes some 350 bytes for each donor, so very large frames get fewer for each recipient.
MOST_DONORS = 400_000

# Undeclared follow-ups

# A follow-up is answered by under this share of the expected recipients. Holes that were made
# after the interview leave it answered as usual, and its skip code is then the best evidence.
RARELY_ANSWERED = 1 / 3
# An answer closes a follow-up if chance would have asked it this often, and it next to never was.
EXPECTED_ASKED = 5
STRAY_SHARE = 0.02

# Groups, panels and totals

# A column is constant within units if, spread at random, this many values would have disagreed.
ENOUGH_DISAGREEMENTS = 5
# So few people may take the same step between two waves by chance.
FEW_STEPS = 5
# A label's mean in a unit is the shares of so many levels. More would crowd out other terms.
SHARES_PER_COLUMN = 3
# A total is refused only if true answers would look summed over holes this rarely.
SUMMED_BY_CHANCE = 1e-6
# The donors that a row tries for its parts: neighbours, more neighbours, and at last any.
NEIGHBOURS_OF_A_TOTAL = (12, 36)
STRANGERS_OF_A_TOTAL = 100

# Outcome models that the default finds by itself

# With fewer holes, no draw can move an estimate enough to pay for a model.
ENOUGH_HOLES = 0.03
# Errors on a coarser scale cannot be told from normal ones, nor trusted to be so.
FEWEST_OUTCOME_VALUES = 12
# Donors who are matched on the outcome keep much of a curve, but little of a product.
WORTH_OF_A_SQUARE = 0.25
# The chi-squared on 1 df that a product needs. One is plausible if its outcome has another, or if
# both of its factors have clear main effects. Such products are few, however wide the frame is.
CLEAR_PRODUCT = 25.0
CLEAR_IF_PLAUSIBLE = 12.0
# Smaller gains cannot be told from misfit, and on a large file every product would be clear.
ENOUGH_GAIN = 0.03
# Later products will not make up for a misfit of this many times the first one's gain.
HOPELESS_MISFIT = 3.0
# Slopes are few, and donors cannot keep any of their variance, so less evidence will do.
CLEAR_SLOPE = 8.0
# The first sweep ends far from the model if holes go this much with the outcome, or if this share
# of the rows has a hole in a product. The chain then gets twice the sweeps.
STEERING_CORRELATION = 0.25
MANY_ROWS_WITH_HOLES = 0.3
# The values among which a likelihood chooses. Any number is exact, and more mix faster.
RESAMPLED_CANDIDATES = 12
# An outcome of which main effects leave less than this share has a likelihood too sharp to choose
# candidates by: the chain would stick. Matching on such an outcome is nearly exact anyway.
SHARP_LIKELIHOOD = 0.1
