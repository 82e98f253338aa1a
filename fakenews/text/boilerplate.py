"""Remove boilerplate: datelines, bylines, credits, stock footers and links.

Each rule is a literal cue and a pattern for the text after it. A rule matches a complete stock phrase and no more, so a
sentence that only starts like one is kept. One Aho-Corasick scan finds the cues, and a pattern is compiled on first use
to keep startup fast. Every quantifier is bounded, so the time is linear in the length of the text.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

_OUTLET_NAMES = (
    # agencies and picture libraries
    "Reuters|Thomson Reuters|Associated Press|AP|AP Photo|AFP|Agence France-Presse|Bloomberg|UPI|Xinhua|TASS|PTI|IANS"
    "|EFE|ANSA|Anadolu|Getty|Getty Images|Shutterstock|iStock|Flickr|Unsplash|Pixabay|Pexels|Alamy|Wikimedia"
    "|Wikimedia Commons|HealthDay|HealthDay News"
    # broadcasters, papers and sites
    "|CNN|BBC|BBC News|NPR|PBS|MSNBC|CNBC|NBC|NBC News|CBS|CBS News|ABC|ABC News|Fox News|FoxNews|Sky News|Al Jazeera"
    "|New York Times|NYT|Washington Post|Washington Times|Washington Examiner|Wall Street Journal|WSJ|USA Today"
    "|Los Angeles Times|New York Post|Financial Times|Guardian|Daily Mail|Daily Beast|Politico|Axios|Vox|HuffPost"
    "|Huffington Post|BuzzFeed|Newsweek|Forbes|WebMD|Breitbart|Breitbart News|Infowars|InfoWars|Natural News"
    "|NaturalNews|Newsmax|Daily Caller|Daily Wire|Gateway Pundit|ZeroHedge|Zero Hedge|Epoch Times|RT|Sputnik"
    "|21st Century Wire|21WIRE|Brighteon"
    # Brazil
    "|G1|Estadao|Folha de S.Paulo|Folha de S. Paulo|Folha|O Globo|TV Globo|GloboNews|UOL|Agencia Brasil"
    "|Diario do Brasil|O Antagonista"
).split("|")

OUTLETS = frozenset(_OUTLET_NAMES) | {name.upper() for name in _OUTLET_NAMES}

# A location without an agency must be one of these, because "BREAKING -" has the same form.
DATELINE_CITIES = frozenset(
    (
        "Washington|New York|Los Angeles|Chicago|Atlanta|Boston|Baltimore|Cleveland|Dallas|Denver|Detroit|Honolulu"
        "|Houston|Las Vegas|Miami|Milwaukee|Minneapolis|New Orleans|Philadelphia|Phoenix|Pittsburgh|San Diego"
        "|San Francisco|Seattle|St. Louis|United Nations|Toronto|Ottawa|Montreal|Vancouver|Mexico City|Havana|Bogota"
        "|Caracas|Lima|Santiago|Buenos Aires|London|Dublin|Paris|Berlin|Frankfurt|Munich|Brussels|Amsterdam|The Hague"
        "|Geneva|Zurich|Vienna|Rome|Milan|Vatican City|Madrid|Barcelona|Lisbon|Athens|Oslo|Stockholm|Copenhagen"
        "|Helsinki|Warsaw|Prague|Budapest|Moscow|Kyiv|Kiev|Istanbul|Ankara|Jerusalem|Tel Aviv|Gaza|Beirut|Damascus"
        "|Baghdad|Tehran|Riyadh|Dubai|Doha|Cairo|Nairobi|Lagos|Abuja|Accra|Johannesburg|Cape Town|Kabul|Islamabad"
        "|New Delhi|Mumbai|Dhaka|Bangkok|Singapore|Jakarta|Manila|Hanoi|Beijing|Shanghai|Hong Kong|Taipei|Tokyo|Seoul"
        "|Sydney|Melbourne|Canberra|Wellington|Brasilia|Sao Paulo|Rio de Janeiro|Rio|Belo Horizonte|Curitiba|Salvador"
        "|Recife|Porto Alegre|Lisboa|Porto|Londres|Nova York"
    ).split("|")
)

_HEADER_CHARACTERS = 450  # the prefix that is searched for a dateline or byline
_INSIDE_WORD = re.compile(r"(?<=\w)[A-Za-z]")
_EMPTY_PARENTHESES = re.compile(r"\( \)")
_compile_pattern = cache(re.compile)


def _build_alternation(words: Iterable[str]) -> str:
    return "(?:" + "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) + ")"


class _RuleSet:
    """Cues, written `a|b|c`, each with the pattern that must follow it."""

    def __init__(self, rules: dict[str, str]) -> None:
        self._patterns = {cue: pattern for cues, pattern in rules.items() for cue in cues.split("|")}
        self._cues = BytesAhoCorasick(map(str.encode, self._patterns), implementation=Implementation.DFA)

    def find_spans(self, text: str, end: int) -> Iterator[tuple[int, int]]:
        """Yield the span that each rule matches, for the cues that start a word before offset `end`."""
        ascii_text = text[:end].encode("ascii", "replace")
        for _, start, cue_end in self._cues.find_matches_as_indexes(ascii_text, overlapping=True):
            if not _INSIDE_WORD.match(text, start) and (
                match := _compile_pattern(self._patterns[text[start:cue_end]]).match(text, cue_end)
            ):
                yield start, match.end()


_WORD = r"[A-Z][\w'-]{1,20}"
_NOT_A_NAME = r"(?!(?i:the|any?|all|this|that|now|then|next|what|[a-z]{3,}ing)\b)"
_PERSON = rf"{_NOT_A_NAME}{_WORD}(?: [A-Z]\.| (?:de|da|van|von)| {_WORD})? {_WORD}"
_PEOPLE = rf"{_PERSON}(?:(?:,| and| e| &) {_PERSON}){{0,4}}"
_AGENCY = rf"(?:[Tt]he )?{_build_alternation(OUTLETS)}\b"
_SOURCE = rf"(?:(?:[Tt]he )?{_WORD}(?: [A-Z]\.)?(?: {_WORD}){{0,2}}(?:\.com)?|screen ?(?:shot|grab|capture)|video)"
_SEPARATOR = r"(?: ?[/|] ?|,? (?:via|for|on|from) |, )"
_END = r"(?:\.(?!\w)|(?=\n|$))"
# A list of names is a credit if it ends with an agency, or ends the sentence.
_SOURCES = (
    rf"(?:(?:{_SOURCE}{_SEPARATOR}){{0,4}}{_AGENCY}(?:/{_AGENCY}){{0,2}}(?![ ][a-z]|/)\.?"
    rf"|{_SOURCE}(?:{_SEPARATOR}{_SOURCE}){{0,4}}{_END})"
)
_ROLE = (
    r",? ?[|-]? ?(?i:(?:(?:staff|senior|chief|political|health|contributing|special) ){0,2}"
    r"(?:writers?|reporters?|correspondents?|editor))\b"
)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DATE = rf"(?:{_MONTH} \d\d?|\d\d? {_MONTH})(?:,? \d{{4}})?"
_PICTURE = "Photo|Photos|Photograph|Photography|Image|Images|Picture|Illustration|Screenshot|Foto|Fotos|Imagem"
_CREDIT_SUFFIX = r"(?: [Cc]redits?:?| [Ss]ource:?| [Cc]opyright| courtesy(?: of)?:?| [Bb]y:?| via:?| ?:)"
_SOCIAL_NETWORK = r"(?:Twitter|Facebook|Instagram|Telegram|YouTube|X)"

_BODY_RULES = _RuleSet(
    {
        "http://|https://|www.|pic.twitter.com": r"\S{0,300}",
        "@": r"\w[\w.-]{0,60}",
        "(|[": rf"(?:(?:[A-Z]\w{{1,12}} )?(?i:(?:{_PICTURE}|credits?)(?: credits?)?(?: ?[:/]| by | via | courtesy ))"
        r"[^()\[\]]{0,120}|[A-Z][A-Za-z .'-]{1,40}(?:/ ?[A-Z][A-Za-z .'-]{1,40}){1,3}|EMAIL)[)\]]",
        f"{_PICTURE}|{_PICTURE.upper()}|File photo": rf"{_CREDIT_SUFFIX} ?{_SOURCES}",
        "Featured image|Featured Image|Header image|Top image|Cover photo": rf"{_CREDIT_SUFFIX} ?{_SOURCES}?",
        "Credit:|Credits:|Credito:|Source:|Fonte:|Contributing:": rf" ?{_SOURCES}",
        "/": rf"{_AGENCY}(?:{_SEPARATOR}{_AGENCY}){{0,2}}",
        "Reporting by|Additional reporting by|Editing by|Writing by|Edited by|Written by|Compiled by": (
            rf" {_PEOPLE}(?: in {_WORD})?(?:; (?:editing|writing) by {_PEOPLE})?(?:;|(?=\))|{_END})"
        ),
        " contributed to this ": rf"(?:report|story|article){_END}",
        "Copyright|(c)|(C)": rf"(?: \(c\))? ?(?:19|20)\d\d\b,?(?: {_SOURCES})?",
        "All rights reserved|All Rights Reserved|Todos os direitos reservados": r"\.?",
        "This material may not be published": r", broadcast, rewritten,? or redistributed\.?",
        "Our Standards:": r" ?The Thomson Reuters Trust Principles\.?",
        "This article|This story|This post": (
            rf" (?:was |is )?(?:originally |first |re)(?:published|appeared) (?:on|in|at|by|from) {_SOURCES}"
        ),
        "Sign up |Subscribe ": (
            rf"(?:for|to) (?:our|the|my) (?:[\w'-]{{1,20}} ){{0,3}}newsletters?(?: here| today)?{_END}"
        ),
        "Follow |Like ": (
            rf"(?:us|him|her|me|them|{_SOURCE}) on {_SOCIAL_NETWORK}(?:(?:,|,? and|,? or) {_SOCIAL_NETWORK}){{0,3}}"
            rf"(?:(?::| at)? @\w{{1,30}})?{_END}"
        ),
        "Read more|Read More|READ MORE|Read also|Read Also|READ ALSO|Leia tambem|Leia mais|Advertisement": (
            r"(?::|(?=\n|$))"
        ),
        "ADVERTISEMENT|Story highlights|Continue reading the main story|Image caption|Media caption"
        "|Media playback is unsupported on your device": r"\b:?",
    }
)
# The text before a cue that is removed with it, keyed by the cue's first character and matched in reverse.
_REVERSED_NAME = r"[\w'-]{1,20}[A-Z](?: [\w'-]{1,20}[A-Z])?"
_REVERSED_PREFIXES = {
    "@": re.compile(r"[\w.-]{0,40}"),
    "/": re.compile(_REVERSED_NAME),
    " ": re.compile(rf"{_REVERSED_NAME}(?: eh[Tt]\b)?"),
}
_HEADER_RULES = _RuleSet(
    {
        "By|BY|By:|Por|Posted by|Story by": (
            rf" {_PEOPLE}{_ROLE}"
            rf"|(?<!\w By)(?<!\w BY)(?<!\w Por) {_PEOPLE}(?:(?:,| \|) {_AGENCY}|(?=\n| \|| on {_DATE}))"
        ),
        "Published|Updated|Posted|Last updated": rf"(?: on)?:? {_DATE}",
    }
)
_HEADLINE_LABEL = re.compile(r"\w{1,12}:[^/]*")  # "Photo: Dog Saves Boy" is a headline
_OUTLET_AFTER_HEADLINE = rf" (?i:{_AGENCY}(?:\.com)?)(?=\n|$| [^a-z])"
_AGENCY_OR_DASH = re.compile(r"\((?P<agency>[A-Z][\w .&/'-]{1,30})\)(?P<dash>\s?(?:--?|:))?|-(?:-|(?<=\s-))|\|")
_NOT_AN_AGENCY = re.compile(rf"(?i:\b(?:{_PICTURE}|videos?|watch|update[ds]?|exclusive|opinion|satire)\b)|[DR]-")
_CITY = _build_alternation([*DATELINE_CITIES, *map(str.upper, DATELINE_CITIES)])
_UPPERCASE_NAME = r"(?:[A-Z]{2,5}\.? ){0,2}[A-Z][A-Z'-]{3,20}"
_REGION = rf", (?!{_DATE})[A-Z][\w.]{{1,14}}(?: [A-Z][a-z.]{{1,14}})?"
_TRAILING_DATE = rf"(?:,? {_DATE})?\s?$"
_CERTAIN_LOCATION = (
    rf"\b(?:{_CITY}(?:/[A-Z ]{{4,20}}){{0,2}}(?:{_REGION})?"
    rf"|{_UPPERCASE_NAME}{_REGION}|(?:{_WORD}, )?{_DATE}){_TRAILING_DATE}"
)
_PROBABLE_LOCATION = (
    rf"\b(?:{_UPPERCASE_NAME}(?:/[A-Z ]{{4,20}}){{0,2}}|(?<=\n){_WORD}(?: {_WORD})?(?:{_REGION})?){_TRAILING_DATE}"
)


def find_datelines(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of `LOCATION (Agency) -`, where one part may be missing if another is known, and ` - Outlet`."""
    for delimiter in _AGENCY_OR_DASH.finditer(text, 0, _HEADER_CHARACTERS):
        agency, start = delimiter["agency"], delimiter.start()
        is_known_agency = agency in OUTLETS
        if agency and not is_known_agency and (not delimiter["dash"] or _NOT_AN_AGENCY.search(agency)):
            continue
        patterns = (_CERTAIN_LOCATION, _PROBABLE_LOCATION) if agency else (_CERTAIN_LOCATION,)
        location_offsets = [
            match.start()
            for pattern in patterns
            if (match := _compile_pattern(pattern).search(text, max(0, start - 70), start))
        ]
        if location_offsets or is_known_agency or (agency and text[start - 1 : start] in ("", "\n")):
            yield min(location_offsets, default=start), delimiter.end()
        if not agency and (outlet := _compile_pattern(_OUTLET_AFTER_HEADLINE).match(text, delimiter.end())):
            yield start, outlet.end()


def _find_boilerplate_spans(text: str) -> Iterator[tuple[int, int]]:
    yield from find_datelines(text)
    yield from _HEADER_RULES.find_spans(text, _HEADER_CHARACTERS)
    for start, end in _BODY_RULES.find_spans(text, len(text)):
        if text[start] not in _REVERSED_PREFIXES:
            if start or not _HEADLINE_LABEL.fullmatch(text, 0, end):
                yield start, end
        elif prefix := _REVERSED_PREFIXES[text[start]].match(text[max(0, start - 48) : start][::-1]):
            yield start - prefix.end(), end


def strip_boilerplate(text: str) -> str:
    """Return `text`, which must come from `fold_lines`, without its boilerplate."""
    parts = []
    position = 0
    for start, end in sorted(_find_boilerplate_spans(text)):
        parts.append(text[position:start].strip(" "))
        position = max(position, end)
    parts.append(text[position:].strip(" "))
    return _EMPTY_PARENTHESES.sub(" ", " ".join(filter(None, parts)))
