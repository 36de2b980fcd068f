"""English descriptions for a legend in another language, since CLIP reads little else."""

import logging
import re
from dataclasses import replace
from functools import cache, lru_cache

from spellchecker import SpellChecker

from rsgeo.core.errors import ModelError
from rsgeo.core.legend import OTHER, Legend, name_key
from rsgeo.encoders.sentences import encode_sentences
from rsgeo.features import glossary

log = logging.getLogger(__name__)

LEAST_COSINE = 0.55
"""A name is left as it is if no known name is this near."""


@lru_cache(maxsize=16)
def in_english(legend: Legend) -> Legend:
    """The legend with each foreign name described by the nearest name that the glossary knows.

    The model for that is large. It is fetched only if most names are foreign, and `glossary.translations`
    lacks some of them. So call this only when a class has no labels.
    """
    phrases = [phrase for one in legend if name_key(one.name) != OTHER for phrase in one.phrases]
    listed = [phrase for phrase in phrases if glossary.words(phrase) in glossary.translations()]
    unknown = [phrase for phrase in phrases if phrase not in listed and not _is_english(phrase)]
    if not unknown or 2 * (len(listed) + len(unknown)) <= len(phrases):
        return legend
    try:
        english = _nearest(unknown)
    except ModelError as error:
        raise ModelError(
            f"The class name '{unknown[0]}' does not seem to be English. Describe it, as in "
            f"'{unknown[0]} | forest', or fetch the model that translates it. {error}"
        ) from error
    readings = ", ".join(f"'{phrase}' as '{english.get(phrase, phrase)}'" for phrase in unknown)
    log.info("Reading %s. To correct that, write 'name | English description' in the class list.", readings)
    return tuple(
        replace(one, descriptions=tuple(english.get(phrase, phrase) for phrase in one.phrases))
        for one in legend
    )


def _nearest(phrases: list[str]) -> dict[str, str]:
    """The English for the known name, in any language, that is nearest to each phrase."""
    known = {name: name for entry in glossary.entries() for name in (*entry.names, *entry.phrases)}
    for (english,), names in glossary.read_table("translations.txt"):
        known |= dict.fromkeys([english, *names], english)
    cosines, meanings = encode_sentences(phrases) @ encode_sentences(list(known)).T, list(known.values())
    pairs = zip(phrases, cosines, strict=True)
    return {phrase: meanings[row.argmax()] for phrase, row in pairs if row.max() >= LEAST_COSINE}


def _is_english(phrase: str) -> bool:
    """Up to three Latin letters are a code or an abbreviation, and no sign of another language."""
    if glossary.words(phrase) in glossary.by_words():
        return True
    words = re.findall(r"[^\W\d]+", name_key(phrase))
    return all((len(word) <= 3 and word.isascii()) or _is_word(word) for word in words)


def _is_word(word: str) -> bool:
    """Whether the dictionary has it, its American spelling, or both of its parts, as with "seagrass"."""
    known = _dictionary()
    compound = any(word[:at] in known and word[at:] in known for at in range(3, len(word) - 3))
    return compound or word in known or word.replace("our", "or") in known


@cache
def _dictionary() -> SpellChecker:
    return SpellChecker("en")
