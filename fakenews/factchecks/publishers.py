"""The publishers whose records are kept from the Data Commons feed, to which anyone can submit."""

import re
from collections.abc import Iterable

from fakenews.errors import DataError

# Fact-checking organizations and newsrooms. A host includes its subdomains; a path limits it to one section.
_PUBLISHERS_BY_REGION = {
    "English-language and international": """
        aap.com.au abc.net.au abcnews.go.com afp.com apnews.com bbc.co.uk bbc.com cbc.ca cbsnews.com channel4.com
        checkyourfact.com climatefeedback.org cnn.com dw.com euronews.com factcheck.org factcheckni.org france24.com
        fullfact.org healthfeedback.org kffhealthnews.org leadstories.com logically.ai logicallyfacts.com nbcnews.com
        newsguardtech.com newsweek.com npr.org nytimes.com politifact.com polygraph.info poynter.org reuters.com
        rmit.edu.au science.feedback.org sciencefeedback.co snopes.com thecanadianpressnews.ca theconversation.com
        thedispatch.com theferret.scot thegazette.com thejournal.ie truthorfiction.com usatoday.com verifythis.com
        voanews.com washingtonpost.com wcnc.com wfmynews2.com wisconsinwatch.org wral.com wusa9.com
    """,
    "Portuguese": """
        agencialupa.org aosfatos.org apublica.org boatos.org bol.uol.com.br cnj.jus.br coletivobereia.com.br
        e-farsas.com estadao.com.br folha.uol.com.br g1.globo.com justicaeleitoral.jus.br lupa.news lupa.uol.com.br
        noticias.uol.com.br observador.pt oglobo.globo.com poligrafo.sapo.pt projetocomprova.com.br publico.pt
        tse.jus.br viralcheck.pt
    """,
    "Spanish": """
        animalpolitico.com boliviaverifica.bo cazadoresdefakenews.info chequeabolivia.bo chequeado.com colombiacheck.com
        cotejo.info ecuadorchequea.com efe.com efectococuyo.com elheraldo.hn elsurti.com espaja.com factchequeado.com
        fastcheck.cl info-veritas.com laprensa.hn larepublica.pe lasillavacia.com malaespinacheck.cl maldita.es
        newtral.es ojo-publico.com reversoar.com rtve.es telemundo.com univision.com verificado.com.mx verificat.cat
        vozdeamerica.com
    """,
    "The rest of Europe": """
        20minutes.fr br.de correctiv.org demagog.cz demagog.org.pl demagog.sk dogrulukpayi.com dpa-factchecking.com
        ellinikahoaxes.gr factcheck.ge factcheck.vlaanderen factchecker.gr facta.news factual.ro fakenews.pl faktisk.no
        faktograf.hr faktoje.al francetvinfo.fr franceinfo.fr istinomer.rs kallkritikbyran.se knack.be
        konkret24.tvn24.pl lakmusz.hu lemonde.fr liberation.fr malumatfurus.org mimikama.at mimikama.org
        mythdetector.com nieuwscheckers.nl open.online ostro.si pagellapolitica.it presseportal.de/pm/133833
        raskrinkavanje.ba rebaltica.lv stopfake.org tagesschau.de teyit.org tf1info.fr tjekdet.dk voxukraine.org
    """,
    "Africa and the Middle East": """
        africacheck.org akeed.jo congocheck.net dubawa.org factcheckhub.com factnameh.com fatabyyano.net ghanafact.com
        icirnigeria.org misbar.com pesacheck.org thecable.ng verify-sy.com zimfact.org
    """,
    "Asia": """
        aajtak.in altnews.in annielab.org boombd.com boomlive.in cekfakta.com dfrac.org digiteye.in dismislab.com
        fact-watch.org factcheckcenter.jp factcrescendo.com factly.in factrakers.org indiatoday.in kompas.com
        liputan6.com mygopen.com nepalfactcheck.org newschecker.in newsmeter.in newsmobile.in ptinews.com rappler.com
        rumorscanner.com sochfactcheck.com tempo.co tfc-taiwan.org.tw thelogicalindian.com thequint.com thip.media
        tirto.id turnbackhoax.id verafiles.org vishvasnews.com youturn.in
    """,
}
KNOWN_PUBLISHERS = frozenset(" ".join(_PUBLISHERS_BY_REGION.values()).split())
# No user information or backslash is accepted, because browsers and parsers disagree on the host of such URLs.
_URL = re.compile(r"(?:https?://)?(?:www\.)?(?P<host>[\w-]+(?:\.[\w-]+)+)\.?(?::\d+)?(?P<path>/[^?#]*)?(?:[?#].*)?")


def parse_publisher(publisher: str) -> str:
    """Return the host and path of `publisher`, a host or URL, or raise `DataError` if it is neither."""
    if not (match := _URL.fullmatch(publisher.strip().lower())):
        raise DataError(f"Expected a publisher's host, such as checks.example.org, received {publisher!r}.")
    return match["host"] + (match["path"] or "").rstrip("/")


class PublisherFilter:
    """Accepts the URLs of `KNOWN_PUBLISHERS` and of `extra_publishers`, which are results of `parse_publisher`."""

    def __init__(self, extra_publishers: Iterable[str] = ()) -> None:
        publishers = KNOWN_PUBLISHERS.union(extra_publishers)
        self._hosts = tuple(f".{publisher}" for publisher in publishers if "/" not in publisher)
        self._sections = tuple(f"{publisher}/" for publisher in publishers if "/" in publisher)

    def accepts(self, url: str | None) -> bool:
        """Return whether `url` belongs to one of the publishers."""
        if not (match := _URL.fullmatch((url or "").lower())):
            return False
        host, path = match["host"], match["path"] or ""
        return f".{host}".endswith(self._hosts) or f"{host}{path}/".startswith(self._sections)
