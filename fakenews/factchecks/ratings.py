"""Map a publisher's rating to a category. Numeric ratings are ignored, because every publisher has its own scale."""

import re

from fakenews.text.normalization import fold_text

# In lower case, without accents or punctuation. Each category lists English, Portuguese and then Spanish.
_PHRASES = {
    "false": """
        false|fake|fake news|hoax|scam|wrong|incorrect|inaccurate|untrue|not true|not legit|not real|fabricated|fiction
        pants on fire|pants fire|four pinocchios|false claim|this is false|these claims are false|totally false
        altered|altered photo|altered image|altered video|altered photo video|manipulated|doctored|ai generated
        incorrect attribution|misattributed
        falso|falsa|falsos|falsas|e falso|errado|mentira|boato|golpe|pimenta na lingua|montagem|manipulado|fake
        bulo|es falso|alterado|video alterado|imagen alterada|montaje|estafa|fabricado
    """,
    "misleading": """
        misleading|mostly false|partly false|partially false|half true|partly true|partially true|barely true|mixture
        mixed|exaggerated|exaggerates|distorts the facts|two pinocchios|three pinocchios|cherry picks|outdated
        missing context|needs context|lacks context|out of context|miscaptioned|decontextualized
        enganoso|enganosa|enganador|exagerado|distorcido|subestimado|impreciso|nao e bem assim|predominantemente falso
        parcialmente falso|sem contexto|falta contexto|fora de contexto|descontextualizado
        cuestionable|sin contexto|contexto|fuera de contexto|verdad a medias
    """,
    "unproven": """
        unproven|no evidence|unsupported|unsubstantiated|unfounded|unverified|baseless
        insustentavel|impossivel provar|ainda e cedo para dizer|de olho|sem provas|sem evidencias
        sin registro|sin evidencia|sin pruebas|insostenible
    """,
    "satire": "satire|labeled satire|labelled satire|originated as satire|parody|satira|parodia",
    "true": """
        true|mostly true|correct|correct attribution|accurate|verified|legit|geppetto checkmark
        verdadeiro|verdadeira|verdade|comprovado|verdadeiro mas|fato
        verdadero|verdadera|cierto|verdadero pero
    """,
}
_CATEGORIES = {
    phrase: category for category, phrases in _PHRASES.items() for phrase in re.split(r"\s*[|\n]\s*", phrases.strip())
}
_EXPLANATION_SEPARATOR = re.compile(r"[:.!;(]| - ")


def classify_rating(rating: str | None) -> str | None:
    """Return `false`, `misleading`, `unproven`, `satire` or `true`, or None if the wording of `rating` is unknown.

    The whole rating must be a known phrase, apart from an explanation after a colon or period. A phrase inside a longer
    one is not matched, since "not entirely true" contains "true".
    """
    label = _EXPLANATION_SEPARATOR.split(fold_text((rating or "")[:200]).casefold(), maxsplit=1)[0]
    return _CATEGORIES.get(" ".join(re.findall(r"[^\W_]+", label)))
