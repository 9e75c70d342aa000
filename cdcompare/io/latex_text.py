"""Any text as LaTeX that needs no package, and a bound on its width."""

import re
import unicodedata

_SIGNS = {
    **{sign: rf"\{sign}" for sign in "&%$#_{}"},
    # After a line break, LaTeX would read these as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": "{`}", '"': "''"},
    **{"−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "∞": r"$\infty$"},
    **{"ϵ": r"$\epsilon$", "√": r"$\surd$", "≠": r"$\ne$"},
    **{sign: sign for sign in "–—‘’“”…×±°·†ßæÆœŒøØłŁı"},
    # Greek letters that LaTeX has no command for, since they look Latin.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{"λ": r"$\lambda$", "Λ": r"$\Lambda$", "ς": r"$\varsigma$"},
}
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))
_SCRIPTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}
# In ems of Computer Modern, rounded up.
_WIDTHS = {
    **dict.fromkeys(".,:;!'il", 0.28),
    **dict.fromkeys(" -fj", 0.34),
    **dict.fromkeys("()rst", 0.4),
    **dict.fromkeys("0123456789_acegoz", 0.5),
    **dict.fromkeys("bdhknpquvxy", 0.56),
}
_WIDEST = 1.03


def latex_text(text: str, breakable: bool = False) -> str:
    """If `breakable`, a line may end after any letter. It always may after an underscore."""
    letters = [_letter(letter) for letter in unicodedata.normalize("NFC", text)]
    escaped = (r"\allowbreak{}" if breakable else "").join(letters)
    return re.sub("-(?=-)", "-{}", escaped).replace(r"\_", r"\_\allowbreak{}")


def width(text: str) -> float:
    """At least the width of `text`, in ems."""
    shown = "".join(_code(letter) if "U+" in _letter(letter) else letter for letter in text)
    return sum(
        _WIDTHS.get(letter, _WIDEST if letter in "MW" or letter > "~" else 0.84) for letter in shown
    )


def _letter(letter: str) -> str:
    if letter in _SIGNS or " " <= letter <= "~":
        return _SIGNS.get(letter, letter)
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, ""))
    if greek and "Α" <= letter <= "ω":
        return f"$\\{greek[2].lower() if greek[1] == 'SMALL' else greek[2].title()}$"
    if (plain := unicodedata.normalize("NFKD", letter)) == letter:
        return f"{{{_code(letter)}}}"
    if script := _SCRIPTS.get(unicodedata.decomposition(letter).partition(" ")[0]):
        return f"\\{script}{{{latex_text(plain)}}}"
    if len(plain) == 2 and plain[0].isascii() and plain[1] in _ACCENTS:
        return f"\\{_ACCENTS[plain[1]]}{{{plain[0]}}}"
    # An accent that the fonts lack is left off.
    bare = "".join(part for part in plain if not unicodedata.combining(part))
    return (
        _letter(bare)
        if len(bare) == 1 and (bare == plain or bare.isascii())
        else f"{{{_code(letter)}}}"
    )


def _code(letter: str) -> str:
    """What stands for a letter that LaTeX's own fonts lack."""
    return f"[U+{ord(letter):04X}]"
