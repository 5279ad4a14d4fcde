"""The verbs of `Survey` that make holes and compare methods."""

from df_impute.frames.libraries import Frame
from df_impute.interface.declared import Declared


class Evaluating(Declared[Frame]):
    pass
