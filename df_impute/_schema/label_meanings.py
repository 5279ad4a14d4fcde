"""What the value label of a code says: an answer, no answer, not asked, or nothing certain.

Labels are searched for known phrases in English, German, French, Spanish, Portuguese, Italian,
Dutch, Polish and the Nordic languages. The phrases are written as `_normalised` leaves a label: in
lower case, without accents or apostrophes, and with spaces for hyphens.
"""

import re
import unicodedata
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple


class Meaning(StrEnum):
    ANSWER = "answer"
    MISSING = "missing"
    SKIPPED = "skipped"


class Verdict(NamedTuple):
    """`meaning` is only the likelier reading, unless it `is_clear`."""

    meaning: Meaning
    is_clear: bool = True


_NO_ANSWER = r"""
    (invalid|illegitimate|web|item|respondent|r)\ skip(ped)?(\ (the|this)\ (question|item))?
    | skipped\ (on|in|by)\ (the\ )?(web|error|mistake|respondent|r) | skipped\ (the\ )?question
    | (refus(al|ed|es)|declined?)(\ to\ (answer|say|state|respond))?
    | (do|does|did)(nt|\ not)\ (know|remember|recall|answer|respond|(want|wish)\ to\ (answer|say))
    | can(t|not|\ not)\ (remember|recall)
    | not\ (stated|ascertained|answered|reported|known|recorded|provided)
    | no\ (answer|response|reply|information|data) | (item\ )?non\ ?response | unanswered
    | (prefers?|preferred|rather)\ not\ (to\ )?(say|answer|disclose) | uncod(e?able|ed)
    | dk | d\.k\.? | rf | ref
    | keine\ (angaben?|antwort) | (antwort\ |angabe\ )?verweigert | weiss\ (ich\ )?nicht | k\.a\.?
    | (je\ )?ne\ sai[st]\ pas | refus(\ de\ repondre)? | (sans|pas\ de|non)\ reponse
    | non\ declaree? | ne\ se\ prononce\ pas | nsp
    | no\ (sabe|contesta|responde|respondio|recuerda|especificado|consta) | ns\ ?/\ ?n[cr]
    | sin\ (respuesta|datos?|informacion) | nao\ (sabe|sei|respondeu|responde|informado)
    | recusa | recusou | sem\ (resposta|declaracao) | ignorado
    | non\ (sa|so|risponde|indica) | rifiut[ao] | nessuna\ risposta
    | (ik\ )?weet\ (het\ |ik\ )?niet | geen\ (antwoord|opgave) | weigert | geweigerd
    | wil\ (het\ )?niet\ zeggen
    | vet\ (ej|inte|ikke) | ved\ ikke | (ej|inget)\ svar | u(be)?svart | ubesvaret | uoppgitt
    | e[in]\ osaa\ sanoa | ei\ vastausta | nie\ wiem | odmowa(\ odpowiedzi)?
    | brak\ (danych|odpowiedzi)
"""
_NOT_ASKED = r"""
    not\ (applicable|asked|administered|in\ (the\ )?universe) | (in|non\ ?)applicable | inap
    | (does|did)(nt|\ not)\ apply | out\ of\ (the\ )?(universe|scope)
    | (valid|legitimate|legit|logical|appropriate|planned)\ skip | skip\ (pattern|logic)
    | (filtered|routed)\ out | iap | nap | niu
    | trifft\ nicht\ zu | nicht\ (zutreffend|erhoben|gefragt|gestellt) | entfaellt | entfallt | tnz
    | sans\ objet | non\ concernee?s? | ne\ sapplique\ pas | enchainement\ valide | hors\ champ
    | no\ (se\ )?(aplica|aplicable|procede|corresponde) | nao\ (se\ aplica|aplicavel)
    | non\ (applicabile|pertinente) | niet\ (van\ toepassing|gevraagd) | n\.?v\.?t\.?
    | ej\ (tillampligt?|aktuellt?) | ikke\ (aktuelt|relevant) | nie\ dotyczy
"""
# These say only that a cell is empty. A reason that follows them says why.
_EMPTY = r"""
    (system\ |user\ )?missing(\ (data|values?))? | unknown | not\ available
    | fehlend(er\ wert)? | unbekannt | (valeur\ )?manquante? | inconnue? | perdidos? | desconocido
    | mancante | onbekend
"""
# "No answer" in one survey and "not applicable" in the next.
_NA = r"n\ ?/\ ?a | n\.?a\.?"
# By the respondent, or by the questionnaire's routing.
_BARE_SKIP = r"skip(ped)?"
# These may be answers, unless the file sets their code apart.
_NO_ANSWER_IF_APART = r"""
    not\ sure | unsure | undecided | no\ opinion | can(t|not|\ not)\ (choose|say|decide)
    | invalid | implausible | unplausibel | illegible | inconsistent | (data\ |interviewer\ )?error
    | multiple\ (answers?|responses?) | not\ reached | omitted | break\ ?off | suppressed
"""
_NOT_ASKED_IF_APART = r"""
    ineligible | not\ eligible | filter(ed)? | not\ in\ (this\ )?(wave|round|version|questionnaire)
    | nicht\ enthalten
"""
# Notes to the interviewer, the code's own number, and the words that join two phrases.
_FILLER = re.compile(
    r"\b(vol|volunteered|spont\w*|do not read( out)?|dont read|or|and|oder|ou|o|of|respondent"
    r"|question|item|answer)\b|[\W\d_]"
)
_ANOTHER_ANSWER = re.compile(r"\b(others?|none|no|never|neither)\b")
# As in "-9. Refused", "[-1] keine Angabe" and ".d: don't know".
_OWN_CODE = re.compile(r"^\s*([(\[]?\s*-?\d+\s*[)\].:=,-]*|\.[a-z]\b[.:=]?)\s*")
_EXPLANATION = re.compile(r"(?<=\w)\W*?([:(\[]|\s[-\u2013\u2014]+\s)")


def _phrases(**kinds: str) -> re.Pattern[str]:
    """One pattern with a named group for each kind. Where two could match, the first wins."""
    groups = "|".join(f"(?P<{kind}>{phrases})" for kind, phrases in kinds.items())
    return re.compile(rf"(?<!\w)(?:{groups})(?!\w)", re.VERBOSE)


_VAGUE = {"empty": _EMPTY, "na": _NA, "bare_skip": _BARE_SKIP}
_ANYWHERE = _phrases(missing=_NO_ANSWER, skipped=_NOT_ASKED, **_VAGUE)
_IF_APART = _phrases(
    missing=f"{_NO_ANSWER}|{_NO_ANSWER_IF_APART}",
    skipped=f"{_NOT_ASKED}|{_NOT_ASKED_IF_APART}",
    **_VAGUE,
)
# This is also the lowest point of German scales of agreement.
_ALSO_A_SCALE_POINT = re.compile(r"trifft nicht zu|nicht zutreffend|does(nt| not) apply")


@lru_cache(maxsize=4096)
def of_code(label: str) -> Verdict:
    """Why a cell holds no answer, given that its code is known to be none."""
    statement, whole = _parts(label)
    kinds = _kinds(_IF_APART, statement)
    if not kinds & {"missing", "skipped"}:
        # As in "Missing: not asked in this wave".
        kinds = _kinds(_IF_APART, whole) & {"missing", "skipped"} or kinds

    if "skipped" in kinds:
        return Verdict(Meaning.SKIPPED, is_clear=kinds <= {"skipped", "bare_skip"})
    if "bare_skip" in kinds:
        likelier = Meaning.MISSING if "missing" in kinds else Meaning.SKIPPED
        return Verdict(likelier, is_clear=False)
    includes_answers = _ANOTHER_ANSWER.search(_IF_APART.sub(" ", statement))
    return Verdict(Meaning.MISSING, is_clear=bool(kinds - {"na"}) and not includes_answers)


@lru_cache(maxsize=4096)
def says_no_answer(label: str) -> bool:
    """The label says that there is no answer, and nothing else. "Refused treatment" does not."""
    statement, _ = _parts(label)
    # What follows a comma explains, as in "Not applicable, no partner".
    opening = statement.partition(",")[0]
    rest, n_phrases = _ANYWHERE.subn(" ", opening)
    return n_phrases > 0 and not _FILLER.sub("", rest)


def mentions_no_answer(label: str) -> bool:
    """Some part of the label speaks of a missing answer."""
    return bool(_ANYWHERE.search(_parts(label)[1]))


def states_an_amount(label: str) -> bool:
    """As "89 or older" and "under $1,000" do. The number in "99. Varies" is only the code."""
    unnumbered = re.sub(r"^\s*([(\[]\s*-?\d+\s*[)\]]|-?\d+\s*[.:=)](?!\d))", "", label)
    return any(letter.isdigit() for letter in unnumbered)


def names_the_rest(label: str) -> bool:
    """As "other" and "none" do, which are answers although they often have a code such as 99."""
    return bool(_ANOTHER_ANSWER.search(_parts(label)[1]))


def may_be_a_scale_point(label: str) -> bool:
    return bool(_ALSO_A_SCALE_POINT.search(_parts(label)[0]))


def _kinds(phrases: re.Pattern[str], text: str) -> set[str]:
    return {str(match.lastgroup) for match in phrases.finditer(text)}


def _parts(label: str) -> tuple[str, str]:
    """The label up to any explanation in brackets or after a colon, and the whole of it."""
    text = _OWN_CODE.sub("", label.casefold())
    # A note to the interviewer may come first, as in "(VOL) Refused".
    text = re.sub(r"^[(\[][^)\]]*[)\]]\s*(?=\w)", "", text)
    statement = _EXPLANATION.split(text, maxsplit=1)[0]
    return _normalised(statement), _normalised(text)


def _normalised(text: str) -> str:
    # \x92 is the apostrophe of Windows in a file that was read as Latin-1.
    text = re.sub("['`\u00b4\u2018\u2019\x92]", "", text)
    letters = unicodedata.normalize("NFKD", text)
    text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(re.sub(r"[-_\u2013\u2014]", " ", text).split())
