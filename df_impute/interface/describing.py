"""The verbs of `Survey` that describe its holes."""

from df_impute.frames.libraries import Frame
from df_impute.interface.declared import Declared


class Describing(Declared[Frame]):
    pass
