"""The labels with which survey files mark a cell that holds no answer."""

import re

NOT_ASKED = re.compile(
    r"\b(not applicable|inapplicable|not asked|not in universe|(valid |legitimate )?skip(ped)?"
    r"|iap|nap|niu)\b",
    re.IGNORECASE,
)
NO_ANSWER = re.compile(
    r"refus(al|ed)( to answer)?|(don.?t|do not) know|not (stated|ascertained|answered)|no answer"
    r"|prefer not to (say|answer)|missing( data)?|#?n/a|nan|null|[.?]",
    re.IGNORECASE,
)
