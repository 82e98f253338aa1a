import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.text.language import detect_language

BODIES = {
    "en": "The harbour board voted on Monday to delay the opening of the new ferry terminal until April, after "
    "inspectors found that two boarding ramps did not meet the specification in the contract. The contractor will "
    "replace the ramps at its own expense, the board said. Crossings will continue from the old pier this winter.",
    "pt": "O conselho do porto decidiu na segunda-feira adiar a abertura do novo terminal até abril, depois que os "
    "fiscais descobriram que duas rampas não cumpriam o contrato. A empresa vai trocar as rampas por conta própria, "
    "disse o conselho em nota. As travessias continuam no cais antigo durante todo o inverno.",
    "es": "La junta del puerto votó el lunes retrasar la apertura de la nueva terminal hasta abril, después de que los "
    "inspectores hallaran que dos rampas no cumplían el contrato. La empresa cambiará las rampas por su cuenta, dijo "
    "la junta en un comunicado. Los viajes seguirán desde el muelle viejo durante el invierno.",
}
QUOTATIONS = {
    "en": "“We are not going to move from here until they give us back the water that they took from all of us.”",
    "pt": "“Não vamos sair daqui enquanto não devolverem a água que tiraram de todos os moradores do bairro.”",
    "es": "“No nos vamos a mover de aquí hasta que nos devuelvan el agua que nos quitaron a todos los vecinos.”",
    "fr": "« Nous ne bougerons pas d'ici tant qu'ils ne nous auront pas rendu l'eau qu'ils nous ont prise à tous. »",
}


@pytest.mark.parametrize("language", BODIES)
@pytest.mark.parametrize("quotation", QUOTATIONS.values(), ids=QUOTATIONS)
@pytest.mark.parametrize("template", ["{0}\n\n{1}", "{1} {0}", "{1} {0} {1}", "{0} {0} {0}\n\n{1} {1} {1}"])
def test_detect_language_ignores_foreign_quotation(language, quotation, template):
    assert detect_language(template.format(quotation, BODIES[language]), ["en", "pt"]) == language


@pytest.mark.parametrize(
    ("headline", "expected"),
    [
        ("Dólar sobe e bolsa cai", "pt"),
        ("Lula visita China", "pt"),
        ("Petrobras reduz gasolina", "pt"),
        ("Trump visits China", "en"),
        ("Merkel besucht China", "de"),
        ("El gobierno sube los impuestos", "es"),
    ],
)
def test_detect_language_uses_vocabulary_for_short_text(predictor, headline, expected):
    def is_in_vocabulary(language, text):
        return predictor.models[language].backend.encode_texts([text])[0].known_fraction == 1

    assert detect_language(headline, ["en", "pt"], is_in_vocabulary) == expected


@given(st.text(st.characters()), st.integers(1, 60))
def test_detect_language_accepts_any_text(text, repeat_count):
    language = detect_language(text * repeat_count, ["en"], lambda language, text: False)
    assert language is None or language.isalpha()
