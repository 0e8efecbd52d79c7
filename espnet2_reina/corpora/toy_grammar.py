"""Two small grammars whose translation needs reordering, so that the moments to wait are known."""

from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Clause:
    source: str
    target: str


def _pairs(text: str) -> list[list[str]]:
    return [entry.split("/") for entry in text.split(", ")]


GERMAN_SUBJECTS = _pairs(
    "der Hund/the dog, die Katze/the cat, das Kind/the child, der Lehrer/the teacher, die Frau/the woman, "
    "der König/the king, Anna/Anna, Paul/Paul"
)
GERMAN_OBJECTS = _pairs(
    "den Ball/the ball, das Buch/the book, die Tasche/the bag, den Apfel/the apple, das Auto/the car, "
    "die Blume/the flower, den Schlüssel/the key, das Bild/the picture"
)
# The infinitive and the participle, in German and then in English.
GERMAN_VERBS = _pairs(
    "finden/gefunden/find/found, kaufen/gekauft/buy/bought, sehen/gesehen/see/seen, nehmen/genommen/take/taken, "
    "malen/gemalt/paint/painted, tragen/getragen/carry/carried"
)
GERMAN_AUXILIARIES = _pairs("hat/has, wird/will, muss/must")

ENGLISH_SUBJECTS = _pairs(
    "the dog/le chien, the cat/le chat, the child/l'enfant, the woman/la femme, the king/le roi, Anna/Anna, Paul/Paul"
)
ENGLISH_VERBS = _pairs("finds/trouve, buys/achète, sees/voit, takes/prend, wants/veut, carries/porte")
ENGLISH_OBJECTS = _pairs(
    "ball/un ballon, book/un livre, bag/un sac, hat/un chapeau, apple/une pomme, car/une voiture, "
    "flower/une fleur, key/une clé"
)
# The English adjective, and the French masculine and feminine.
ENGLISH_ADJECTIVES = _pairs(
    "red/rouge/rouge, green/vert/verte, white/blanc/blanche, black/noir/noire, blue/bleu/bleue, heavy/lourd/lourde"
)
CONJUNCTIONS = {"de-en": _pairs("und/and, aber/but"), "en-fr": _pairs("and/et, but/mais")}


def german_clause(rng: Random) -> Clause:
    """The verb comes last in German, and before the object in English."""
    subject, auxiliary, thing, verb = map(
        rng.choice, (GERMAN_SUBJECTS, GERMAN_AUXILIARIES, GERMAN_OBJECTS, GERMAN_VERBS)
    )
    form = int(auxiliary[0] == "hat")
    return Clause(
        f"{subject[0]} {auxiliary[0]} {thing[0]} {verb[form]}",
        f"{subject[1]} {auxiliary[1]} {verb[2 + form]} {thing[1]}",
    )


def english_clause(rng: Random) -> Clause:
    """In French the adjective follows the noun, and it and the article take the noun's gender."""
    subject, verb, colour, thing = map(
        rng.choice, (ENGLISH_SUBJECTS, ENGLISH_VERBS, ENGLISH_ADJECTIVES, ENGLISH_OBJECTS)
    )
    return Clause(
        f"{subject[0]} {verb[0]} a {colour[0]} {thing[0]}",
        f"{subject[1]} {verb[1]} {thing[1]} {colour[2 if thing[1].startswith('une') else 1]}",
    )


CLAUSES = {"de-en": german_clause, "en-fr": english_clause}
