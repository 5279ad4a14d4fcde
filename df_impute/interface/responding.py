"""The verbs of `Survey` that model unit nonresponse."""

from df_impute.frames.libraries import Frame
from df_impute.interface.declared import Declared


class Responding(Declared[Frame]):
    pass
