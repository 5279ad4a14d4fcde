"""The constants of the planner and of the default method, each with its reason.

Rerun `benchmarks/validity` and `benchmarks/populations.py` after changing any of them.
"""

# Answers that never meet

# Chance leaves a cell with this expected count empty about once in 8,000 times.
EXPECTED_MEETINGS = 9.0
# A column's answers are held as the bits of one word, whose last bit stands for all the rest.
MOST_ANSWERS = 63
# Two columns hold each other in place if chance would put this share of rows in empty cells.
BINDING_SHARE = 0.1
