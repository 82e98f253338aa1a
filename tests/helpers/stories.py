"""Invented stories and tips for the tests of triage and the review queue."""

import json
import random

import pytest

FROZEN_ACCOUNTS = "Banks will freeze every account with over 5,000 from 1 February"
FROZEN_ACCOUNTS_TIPS = [
    FROZEN_ACCOUNTS,
    FROZEN_ACCOUNTS,
    "banks will FREEZE every account with over 5,000 from 1 february!!! share",
    "From Feb 1st any savings above 5k get frozen by your bank",
    "Bancos vão bloquear toda conta com mais de 5 mil a partir de 1º de fevereiro",
    "Los bancos congelarán todas las cuentas con más de 5.000 a partir del 1 de febrero",
]
MATCHED_TIPS = {
    "Hot lemon water kills cancer cells": "Drinking hot water with lemon cures cancer",
    "Governo vai taxar Pix acima de R$ 200 a partir de segunda": (
        "O governo vai cobrar imposto sobre transferências via Pix"
    ),
    "Vacina da dengue causa infertilidade": "Vacina contra a dengue provoca infertilidade",
}
UNMATCHED_TIPS = [
    "La vacuna del sarampión causa autismo",
    "The mayor is dead",
    "Polling stations will close at 3pm on Sunday, not 8pm",
]
FOOTER = (
    "The Valley Courier is an independent newspaper that is owned by its readers and has served the region since 1921. "
    "Our reporters follow a published code of conduct, and we correct our mistakes promptly. If you value "
    "local journalism, please consider becoming a member for the price of one coffee each month. Members receive the "
    "weekend edition, invitations to our public debates and full access to the archive. Letters to the editor are "
    "welcome, and may be shortened. No part of this publication may be reproduced without written permission from the "
    "publisher. We use the details that you give us only to deliver what you ask for, and never sell them. "
    "Advertisers have no influence on what we report, and sponsored pages are always marked as such."
)


def generate_articles(count, seed=0):
    """Return `count` articles that are judged, and are not copies of each other."""
    rng = random.Random(seed)
    nouns = "bridge school hospital harbour library factory market museum railway airport clinic stadium canal".split()
    people = (
        "council ministry regulator committee mayor governor auditor union court agency inspector treasurer".split()
    )
    verbs = "said reported announced confirmed estimated noted stated explained acknowledged calculated".split()
    changes = "repairs funding inspections staffing contracts permits salaries upgrades subsidies rents fees".split()
    months = "January March April June July September October December".split()

    def generate_sentence():
        person, verb, change, noun, month = map(rng.choice, (people, verbs, changes, nouns, months))
        return f"The {person} {verb} {noun} {change} rose {rng.randint(2, 99)} percent in {month} {rng.randint(1, 28)}."

    return [
        {
            "title": f"{rng.choice(people).title()} reviews {rng.choice(nouns)} {rng.choice(changes)}",
            "text": " ".join(generate_sentence() for _ in range(7)),
        }
        for _ in range(count)
    ]


def format_chat(messages, sender="Tipster"):
    """Return a WhatsApp export with one of `messages` each minute."""
    return "".join(f"04/01/2027, 07:{minute:02} - {sender}: {text}\n" for minute, text in enumerate(messages))


def run_triage(run_cli, directory, source, *options):
    """Run `triage --json` on `source`, which is a chat export's text or a list of rows, and return the report."""
    path = directory / ("chat.txt" if isinstance(source, str) else "rows.json")
    path.write_text(source if isinstance(source, str) else json.dumps(source), encoding="utf-8")
    result = run_cli("triage", path.name, "--json", "--no-fetch", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def create_tips_index(path):
    """Write an index with fact-checks of `FROZEN_ACCOUNTS` and `MATCHED_TIPS` to `path`, and return `path`."""
    from fakenews.factchecks.index import FactCheckIndex
    from fakenews.factchecks.types import FactCheck

    records = [
        FactCheck(claim, None, "False", "false", "Example Checks", f"https://checks.example/{number}", "2027-01-03")
        for number, claim in enumerate([FROZEN_ACCOUNTS, *MATCHED_TIPS.values()])
    ]
    FactCheckIndex(path).import_records("archive", records)
    return path


@pytest.fixture
def without_encoders(monkeypatch):
    """Make the claim encoders unavailable, as on a machine that is offline."""
    from fakenews.errors import ModelError
    from fakenews.factchecks import encoding

    def raise_model_error():
        raise ModelError("The encoder cannot be downloaded.")

    monkeypatch.setattr(encoding, "load_encoders", raise_model_error)
