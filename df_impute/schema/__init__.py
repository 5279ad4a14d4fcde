"""What is known about the questionnaire and the sample design, and its conditions on arrays.

Layers below the interface take `Declarations`; the public `Schema` is its subclass.
"""

from df_impute.schema.declarations import Declarations
from df_impute.schema.parts import Brackets, Flags, Replicates

__all__ = ["Brackets", "Declarations", "Flags", "Replicates"]
