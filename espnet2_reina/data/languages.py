"""Languages as people write them, to ISO codes."""

import re
from functools import cache

from espnet2_reina.errors import UserError


@cache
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
