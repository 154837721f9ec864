"""What publishers and databases add to an abstract. Left in, it gives each publisher a topic."""

import re

NAMES = frozenset({"abstract", "ab", "abstract_note"})

_PLACEHOLDER = re.compile(r"\W*(no abstract( is)?( available)?|abstract (is )?(not |un)available)\W*", re.I)
_YEAR, _AUTHORS = r"(?:19|20)\d\d\b", r"the author(?:s|\(s\))?(?:[.,]| \d|$)"
# A bare "(c)" or "copyright" may be part of the argument, so those need a year.
_CLAIM = (
    rf"(?:crown )?(?:copyright:? *)?(?:©|\(c\)(?=[ ,]*(?:{_AUTHORS}|crown copyright|{_YEAR})))"
    rf"|(?:crown )?copyright:? (?={_YEAR})"
)
_OTHERS = (
    r"\[abstract from \w+\]|\(psycinfo database record|all rights reserved|this article is protected by copyright"
    rf"|published by (?:elsevier|oxford u|wiley|john wiley|springer|bmj)(?![^.]{{0,30}} in {_YEAR})"
    rf"|published {_YEAR}\. this article"
)
# A notice follows a sentence's end. After a bracket alone, only a dated "©" is one: a test's name may bear that sign.
_CLOSING = re.compile(rf"""[.!?\n][)\]"”]? ?(?=(?i:{_CLAIM}|{_OTHERS}))|[)\]] ?(?=(?:Copyright )?© ?{_YEAR})""")
# Before the text, nothing marks a notice's end but "Ltd" or a full stop that comes soon.
_OPENING = re.compile(rf"(?i:{_CLAIM})[^.]{{0,50}}?(?:Ltd(?= ?[A-Z])|\.)(?:\w\.| (?i:all rights reserved)\.)*\s*")
_LONGEST_NOTICE, _LONGEST_LICENCE = 250, 700
_LICENCE = re.compile(r"(?i)licen[cs]e|rights reserved|copyright holder|permission")


def without_notices(abstract: str) -> str:
    """Drop a notice of copyright from either end. "[No abstract available]" is no text."""
    if len(abstract) < 40 and _PLACEHOLDER.fullmatch(abstract):
        return ""
    if (opening := _OPENING.match(abstract)) and opening.end() < len(abstract):
        abstract = abstract[opening.end() :]
    for closing in _CLOSING.finditer(abstract, max(0, len(abstract) - _LONGEST_LICENCE)):
        if len(abstract) - closing.end() <= _LONGEST_NOTICE or _LICENCE.search(abstract, closing.end()):
            return abstract[: closing.end()].rstrip()
    return abstract
