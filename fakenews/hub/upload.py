"""Upload a staged repository to the Hub."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError, HTTPError

from fakenews.errors import DataError
from fakenews.hub.staging import select_managed_files

_PROBE_TIMEOUT_SECONDS = 20
_HINTS_BY_STATUS = {
    401: "Sign in with `hf auth login`.",
    402: "It needs a paid plan, as Gradio Spaces and large private repositories do.",
    403: "Use a token with write access to this repository.",
    **dict.fromkeys([429, 500, 502, 503, 504], "Try again later."),
}


@contextmanager
def _wrap_hub_errors(endpoint: str) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        sentences = [f"The Hub refused the upload ({status}).", _HINTS_BY_STATUS.get(status), error.server_message]
        raise DataError(" ".join(filter(None, sentences))) from error
    except (HTTPError, ConnectionError) as error:
        raise DataError(f"The Hub at {endpoint} cannot be reached. Check the network and any proxy. {error}") from error


def upload_repository(directory: Path, repo_id: str, *, is_space: bool, is_public: bool) -> str:
    """Upload `directory` in one commit, which also deletes the obsolete files of earlier uploads.

    Args:
        directory: The output of `stage_repository`.
        repo_id: The repository, which is created if it does not exist.
        is_space: Whether it is a Gradio Space.
        is_public: Whether it may be public.

    Returns:
        The repository's URL.

    Raises:
        DataError: The Hub is unreachable or rejects a request, or the repository is public and `is_public` is false.
    """
    api = HfApi()
    repo_type = "space" if is_space else "model"
    files = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*") if path.is_file()}
    with _wrap_hub_errors(api.endpoint):
        with suppress(HfHubHTTPError):  # probes for any response, because the following calls have no timeout
            api.repo_info(repo_id, repo_type=repo_type, timeout=_PROBE_TIMEOUT_SECONDS)
        url = api.create_repo(
            repo_id, repo_type=repo_type, private=not is_public, exist_ok=True, space_sdk="gradio" if is_space else None
        )
        if not is_public and not api.repo_info(url.repo_id, repo_type=repo_type).private:
            raise DataError(f"{url.repo_id} exists and is public. Pass --public to upload to it.")
        managed_names = select_managed_files(api.list_repo_files(url.repo_id, repo_type=repo_type))
        # upload_folder may make several commits, and an interruption would then leave a mixture of two models.
        api.create_commit(
            url.repo_id,
            [
                *(CommitOperationDelete(name) for name in managed_names if name not in files),
                *(CommitOperationAdd(name, path) for name, path in files.items()),
            ],
            repo_type=repo_type,
            commit_message="Publish with fakenews",
        )
    return str(url)
