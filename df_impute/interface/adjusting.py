"""The verbs of `Survey` that adjust a mean for nonresponse."""

from df_impute.frames.libraries import Frame
from df_impute.interface.declared import Declared


class Adjusting(Declared[Frame]):
    pass
