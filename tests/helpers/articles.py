"""Invented articles, about no real person or place."""

import json
import random

NEUTRAL_ARTICLE = {
    "title": "Water utility to replace ageing mains over five years",
    "text": (
        "The regional water utility said on Monday it would replace 140 kilometres of cast-iron mains by 2031, after "
        "leaks rose 12 percent last year. The programme will cost about $86 million, according to a filing with the "
        'regulator.\n\nHousehold bills are expected to rise by 3 percent. "We can\'t put this off any longer," the '
        "utility's chief engineer told reporters. Consumer groups said they would study the proposal before a public "
        "hearing in May. A spokesman for the regulator declined to comment."
    ),
}
SENSATIONAL_ARTICLE = {
    "title": "BOMBSHELL: Secret cabal caught poisoning YOUR water",
    "text": (
        "The globalist elites have been caught red-handed, and the lying mainstream media is covering it up! A "
        "whistleblower has exposed their evil plan to control the population with toxic chemicals.\n\nThey don't want "
        "you to know the truth. Wake up, sheeple! This shocking video proves that the whole thing is a hoax, and "
        "patriots everywhere are furious. The deep state will stop at nothing to silence us."
    ),
}
PORTUGUESE_ARTICLE = (
    "Prefeitura anuncia obras na ponte do porto\n\nA prefeitura informou nesta terça-feira (12) que as obras de "
    "recuperação da ponte começam em setembro e devem durar 14 meses. Segundo a secretaria de transportes, o custo "
    "previsto é de R$ 20 milhões, mas o valor ainda depende da licitação."
)
CHECKED_CLAIM = "Drinking hot lemon water kills cancer cells"
FRENCH_CLAIM = "Boire de l'eau chaude au citron tue les cellules du cancer"
FOREIGN_TEXTS = {
    "Spanish": "El ayuntamiento aprobó el martes las obras del puente, que comenzarán en septiembre y durarán un año.",
    "Italian": "Il consiglio comunale ha approvato martedì i lavori del ponte, che inizieranno a settembre.",
    "French": "Le conseil municipal a approuvé mardi les travaux du pont, qui commenceront en septembre.",
    "German": "Der Stadtrat hat am Dienstag die Sanierung der Brücke beschlossen, die im September beginnen soll.",
    "Russian": "Городской совет во вторник одобрил ремонт моста, который начнётся в сентябре.",
    "Chinese": "市议会周二批准了桥梁维修工程并将于九月开工",
    "noise": "qwfp zxcvk hjkll mnbvq plokm ujnyh wsxed rfvtg",
    "filler": "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor incididunt ut labore.",
}

_SHARED_WORDS = (
    "city water school bridge money people week plan road market energy farm hospital museum river park".split()
)
_LABEL_WORDS = {
    "real": "council report budget official percent committee survey quarter minister review hearing agency".split(),
    "fake": "shocking secret hoax exposed evil miracle elite truth lies cabal banned outrage".split(),
}


def format_article(article):
    return f"{article['title']}\n\n{article['text']}"


def generate_labeled_rows(count, seed=0):
    """Yield articles from 40 outlets whose words and punctuation predict the label."""
    rng = random.Random(seed)

    def make_sentence(label):
        words = [
            f"{rng.choice(['the', 'and the', 'of the'])} {rng.choice(_SHARED_WORDS + _LABEL_WORDS[label] * 2)}"
            for _ in range(5)
        ]
        return " ".join(words).capitalize() + ("!" if label == "fake" and rng.random() < 0.7 else ".")

    for index in range(count):
        label = ("real", "fake")[index % 2]
        text = " ".join(make_sentence(label) for _ in range(rng.randint(3, 6)))
        yield {"title": make_sentence(label), "text": text, "label": label, "outlet": f"outlet{index % 40}"}


def write_labeled_rows(path, count):
    path.write_text("".join(json.dumps(row) + "\n" for row in generate_labeled_rows(count)))
    return path


def generate_everyday_rows(count, seed=0):
    """Yield recipe-like texts that resemble neither label."""
    rng = random.Random(seed)
    words = "stir bake butter flour oven minutes sugar bowl whisk serve eggs salt".split()
    for index in range(count):
        steps = (" ".join(f"{rng.choice(words)} the" for _ in range(6)).capitalize() + " dish." for _ in range(6))
        yield {"text": " ".join(steps), "label": "real", "genre": "recipe", "outlet": f"kitchen{index % 20}"}


def write_everyday_rows(path, count):
    path.write_text("".join(json.dumps(row) + "\n" for row in generate_everyday_rows(count)))
    return path
