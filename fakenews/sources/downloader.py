"""Download URLs with size, time and rate limits. Only a user-supplied URL may reach a private host."""

import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO, Any, NamedTuple, cast
from urllib.parse import urljoin, urlsplit

from w3lib.encoding import http_content_type_encoding
from w3lib.html import get_meta_refresh

from fakenews import __version__
from fakenews.errors import HostBusyError, SourceError
from fakenews.sources.types import CacheValidators, make_size_error, make_status_error
from fakenews.sources.urls import HostPort, Link, strip_credentials

with warnings.catch_warnings(action="ignore"):  # requests warns about the version of chardet, which is unused
    import requests
    import urllib3
    from requests_hardened import Config, HTTPSession
    from requests_hardened.ip_filter import InvalidIPAddress

MAX_CONCURRENT_REQUESTS = 16
MAX_CONCURRENT_REQUESTS_PER_HOST = 2
MIN_REQUEST_INTERVAL_SECONDS = 0.1  # between the starts of two requests to one host
MAX_CONSECUTIVE_FAILURES = 6  # timeouts and 429 or 503 responses, after which a host gets no more requests
TIMEOUT_SECONDS = 20  # for one URL with its redirects and retries, excluding waits
MAX_FETCHED_BYTES = 20_000_000
FILE_TIMEOUT_SECONDS = 3600
MAX_FILE_BYTES = 2_000_000_000
MAX_REDIRECTS = 5
MAX_REFRESH_DELAY_SECONDS = 10  # a meta refresh with a longer delay reloads a page, and is not a redirect
MAX_RETRIES = 2
MAX_RETRY_DELAY_SECONDS = 30
DEFAULT_RETRY_DELAY_SECONDS = 1.0
_BUSY_STATUSES = (429, 503)
_USER_AGENT = f"Mozilla/5.0 (compatible; fakenews/{__version__})"

logging.getLogger("requests_hardened").addHandler(logging.NullHandler())  # a refusal is reported as a SourceError


class Download(NamedTuple):
    """The response to a request for a URL.

    Attributes:
        url: The URL after redirects, without credentials.
        content_type: The Content-Type header, or "".
        content: The body. It is empty if it was written to a file, or is not modified.
        allowed_private_host: The value for the `Link` of each URL in the body.
        validators: The values for the next conditional request, if the server sent any.
        is_modified: False if the server answered a conditional request with 304.
    """

    url: str
    content_type: str
    content: bytes
    allowed_private_host: HostPort | None
    validators: CacheValidators | None
    is_modified: bool

    @property
    def charset(self) -> str | None:
        """The codec that `content_type` names, if any."""
        return http_content_type_encoding(self.content_type)


@dataclass
class _HostState:
    semaphore: threading.Semaphore
    lock: threading.Lock = field(default_factory=threading.Lock)
    next_start_time: float = 0.0
    failure_count: int = 0


class HostRateLimiter:
    """Limits the concurrency and rate of requests, with a circuit breaker for each host.

    Attributes:
        closed: Completes on `close`, so that it can be awaited together with a request.
    """

    def __init__(self) -> None:
        self._semaphore = threading.Semaphore(MAX_CONCURRENT_REQUESTS)
        self._hosts: dict[HostPort, _HostState] = {}
        self.closed: Future[Any] = Future()

    def close(self) -> None:
        """Make every waiting and running download raise `CancelledError`."""
        self.closed.set_result(None)

    def delay_host(self, host: HostPort, delay_seconds: float) -> None:
        """Start no request to `host` for `delay_seconds`, or none at all if that exceeds the retry limit."""
        state = self._hosts[host]
        if delay_seconds > MAX_RETRY_DELAY_SECONDS:
            state.failure_count = MAX_CONSECUTIVE_FAILURES
        else:
            state.next_start_time = max(state.next_start_time, time.monotonic() + delay_seconds)

    @contextmanager
    def acquire_slot(self, host: HostPort) -> Iterator[None]:
        """Wait until a request to `host` may start. Raise `SourceError` if its circuit breaker is open."""
        state = self._hosts.setdefault(host, _HostState(threading.Semaphore(MAX_CONCURRENT_REQUESTS_PER_HOST)))
        with state.semaphore:
            with state.lock:
                while True:
                    if self.closed.done():
                        raise CancelledError
                    if state.failure_count >= MAX_CONSECUTIVE_FAILURES:
                        raise SourceError("The site is too busy, so the URL was not requested. Try again later.")
                    if (delay_seconds := state.next_start_time - time.monotonic()) <= 0:
                        break
                    wait([self.closed], delay_seconds)
                self._semaphore.acquire()
                self.delay_host(host, MIN_REQUEST_INTERVAL_SECONDS)
            is_busy = False
            try:
                yield
            except HostBusyError:
                is_busy = True
                raise
            finally:
                self._semaphore.release()
                if state.failure_count < MAX_CONSECUTIVE_FAILURES:
                    state.failure_count = state.failure_count + 1 if is_busy else 0


def _get_host_port(url: str) -> HostPort:
    """Return the host and port of `url`, as the HTTP client parses them."""
    with suppress(ValueError):
        parts = urlsplit(requests.Request("GET", url).prepare().url or "")
        if parts.scheme in ("http", "https"):
            return parts.hostname, parts.port
    raise SourceError("Expected a valid URL that starts with http:// or https://.")


def _get_retry_delay(response: requests.Response) -> float:
    try:
        return urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    except KeyError, ValueError, urllib3.exceptions.InvalidHeader:
        return DEFAULT_RETRY_DELAY_SECONDS


def _close_redirect(response: requests.Response, **_: Any) -> None:
    if response.is_redirect:  # otherwise requests reads its body, with no size limit
        response.close()


@dataclass
class _Transfer:
    """The download of one link into `file`, across redirects and retries."""

    link: Link
    file: IO[bytes]
    validators: CacheValidators | None
    max_bytes: int
    timeout_seconds: float
    rate_limiter: HostRateLimiter
    on_progress: Callable[[int], object] | None = None

    def __post_init__(self) -> None:
        self._cookies = requests.cookies.RequestsCookieJar()
        self._remaining_seconds = self.timeout_seconds
        self._allowed_private_host = self.link.allowed_private_host

    def _make_timeout_error(self) -> HostBusyError:
        return HostBusyError(f"The site did not respond in full within {self.timeout_seconds:g} seconds.")

    def _send_request(self, url: str, is_guarded: bool, deadline: float) -> requests.Response:
        """Send one request, and write the body of a successful response to `file`."""
        etag, last_modified = self.validators or (None, None)
        credentials = requests.utils.get_auth_from_url(url)
        with HTTPSession(Config(is_guarded, False, True, (TIMEOUT_SECONDS, TIMEOUT_SECONDS), _USER_AGENT)) as session:
            session.cookies = self._cookies
            with session.get(
                url,
                stream=True,
                headers={"If-None-Match": etag, "If-Modified-Since": last_modified},
                auth=credentials if any(credentials) else lambda request: request,  # disables ~/.netrc
                hooks={"response": _close_redirect},
            ) as response:
                byte_count = 0
                while response.status_code < 300 and (block := response.raw.read1(2**16, decode_content=True)):
                    if (byte_count := byte_count + len(block)) > self.max_bytes:
                        raise make_size_error(self.max_bytes)
                    if time.monotonic() > deadline:
                        raise self._make_timeout_error()
                    self.file.write(block)
                    if self.on_progress:
                        self.on_progress(len(block))
                return cast(requests.Response, response)

    def _await_response(self, url: str, is_guarded: bool) -> requests.Response:
        """Send a request in a daemon thread, since a socket timeout bounds neither DNS lookups nor slow headers."""
        deadline = time.monotonic() + self._remaining_seconds
        future: Future[requests.Response] = Future()

        def run_request() -> None:
            try:
                future.set_result(self._send_request(url, is_guarded, deadline))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run_request, daemon=True).start()
        wait([future, self.rate_limiter.closed], self._remaining_seconds, FIRST_COMPLETED)
        self._remaining_seconds = deadline - time.monotonic()
        try:
            return future.result(timeout=0)
        except SourceError, InvalidIPAddress:
            raise
        except (TimeoutError, requests.Timeout, urllib3.exceptions.TimeoutError) as error:
            raise self._make_timeout_error() from error
        except requests.exceptions.SSLError as error:
            raise SourceError("The TLS connection failed. The site's certificate may be invalid.") from error
        except requests.ConnectionError as error:
            raise SourceError("The site could not be reached. Check the URL and the network connection.") from error
        except (requests.RequestException, ValueError, urllib3.exceptions.HTTPError) as error:
            raise SourceError("The site's response is malformed or truncated.") from error

    def _request_guarded(self, url: str, host: HostPort, is_user_supplied: bool) -> requests.Response:
        if host != self._allowed_private_host:
            self._allowed_private_host = None  # a chain that leaves the private host may not return to it
            try:
                return self._await_response(url, is_guarded=True)
            except InvalidIPAddress as error:
                if not is_user_supplied:
                    raise SourceError("The URL leads to a private or local host, so it was not fetched.") from error
                self._allowed_private_host = host
        return self._await_response(url, is_guarded=False)

    def _request_with_retries(self, url: str, is_user_supplied: bool) -> requests.Response:
        host, retry_count = _get_host_port(url), 0
        while True:
            delay_seconds = None
            try:
                with self.rate_limiter.acquire_slot(host):
                    response = self._request_guarded(url, host, is_user_supplied)
                    if response.status_code not in _BUSY_STATUSES:
                        return response
                    self.rate_limiter.delay_host(host, delay_seconds := _get_retry_delay(response))
                    raise HostBusyError(f"{make_status_error(response.status_code)} Try again later.")
            except HostBusyError:
                if delay_seconds is None or delay_seconds > MAX_RETRY_DELAY_SECONDS or retry_count == MAX_RETRIES:
                    raise
                retry_count += 1

    def _find_redirect(self, url: str, response: requests.Response) -> str | None:
        """Return the target of an HTTP redirect or, for a page in memory, of a meta refresh."""
        if response.is_redirect:
            return urljoin(url, requests.Session().get_redirect_target(response))
        if isinstance(self.file, BytesIO) and "html" in response.headers.get("Content-Type", "html").lower():
            delay_seconds, target = get_meta_refresh(self.file.getvalue(), url)
            is_prompt = delay_seconds is not None and delay_seconds <= MAX_REFRESH_DELAY_SECONDS
            if is_prompt and target and target.partition("#")[0] not in (url, response.url):
                self.file.seek(0)
                self.file.truncate()
                return target
        return None

    def run(self) -> Download:
        url = self.link.url
        for redirect_count in range(MAX_REDIRECTS + 1):
            response = self._request_with_retries(url, self.link.is_user_supplied and not redirect_count)
            if target := self._find_redirect(url, response):
                url = target
                continue
            is_modified = not (self.validators and response.status_code == 304)
            if is_modified and response.status_code >= 300:
                raise make_status_error(response.status_code)
            validators = CacheValidators(response.headers.get("ETag"), response.headers.get("Last-Modified"))
            return Download(
                strip_credentials(url),
                response.headers.get("Content-Type", ""),
                b"",
                self._allowed_private_host,
                (validators if any(validators) else None) if is_modified else self.validators,
                is_modified,
            )
        raise SourceError(f"The URL redirects more than {MAX_REDIRECTS} times.")


def fetch_url(
    link: Link, *, validators: CacheValidators | None = None, rate_limiter: HostRateLimiter | None = None
) -> Download:
    """Download `link` into memory, following HTTP redirects and meta refreshes.

    Args:
        link: The URL, and the private hosts that it may reach.
        validators: Those of an earlier download, to make the request conditional.
        rate_limiter: Shared by concurrent downloads.

    Raises:
        SourceError: The URL is refused, the request fails, or the response exceeds a limit.
    """
    buffer = BytesIO()
    transfer = _Transfer(
        link, buffer, validators, MAX_FETCHED_BYTES, TIMEOUT_SECONDS, rate_limiter or HostRateLimiter()
    )
    return transfer.run()._replace(content=buffer.getvalue())


def download_file(
    link: Link,
    file: IO[bytes],
    *,
    validators: CacheValidators | None = None,
    on_progress: Callable[[int], object] | None = None,
) -> Download:
    """Stream a large download into `file`. This is `fetch_url` with higher size and time limits.

    Args:
        link: The URL, and the private hosts that it may reach.
        file: Receives the body. After an error it may hold part of it.
        validators: Those of an earlier download, to make the request conditional.
        on_progress: Called, in another thread, with the byte count of each block.

    Raises:
        SourceError: The URL is refused, the request fails, or the response exceeds a limit.
    """
    return _Transfer(link, file, validators, MAX_FILE_BYTES, FILE_TIMEOUT_SECONDS, HostRateLimiter(), on_progress).run()
