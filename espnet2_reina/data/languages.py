"""Languages as people write them, to ISO codes."""

import re
from functools import lru_cache

from espnet2_reina.errors import UserError


@lru_cache(1024)
def language_code(name: str) -> str:
    """`DE`, `de-DE`, `deu` and `German` all give `de`."""
    code = re.split("[-_]", name.strip().lower())[0]
    if re.fullmatch("[a-z]{2}", code):
        return code
    import pycountry  # its tables take a while to load, and most input is already a code

    try:
        language = pycountry.languages.lookup(code)
    except LookupError:
        raise UserError(f"{name!r} is not a language; use a code such as fr") from None
    return getattr(language, "alpha_2", language.alpha_3)


def language_name(code: str) -> str:
    import pycountry

    language = pycountry.languages.get(**{f"alpha_{len(code)}": code}) if len(code) in (2, 3) else None
    return re.sub(r" \(.*", "", language.name) if language else code
