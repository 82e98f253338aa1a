"""Upload a deployable repository to the Hugging Face Hub, private by default."""

import argparse
import tempfile
from pathlib import Path

from fakenews.cli.options import add_json_option, add_model_option
from fakenews.cli.terminal import print_json
from fakenews.errors import require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("repo_id", metavar="REPO_ID", help="such as your-name/fake-news-detector")
    add_model_option(parser)
    parser.add_argument(
        "--factchecks",
        type=lambda text: Path(text).expanduser(),
        metavar="PATH",
        help="upload this fact-check index too (default: none, and an index uploaded earlier is removed)",
    )
    parser.add_argument("--space", action="store_true", help="publish the web page, as a Space")
    parser.add_argument("--public", action="store_true", help="let anyone see the repository")
    parser.add_argument(
        "--stage", type=Path, metavar="DIR", help="write the repository to a new directory, and upload nothing"
    )
    parser.add_argument("--dry-run", action="store_true", help="list the files, and upload nothing")
    add_json_option(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Stage the repository and upload it. Print its URL, or its files if nothing is uploaded."""
    with require_extra("app"):
        from fakenews.hub.staging import stage_repository
        from fakenews.hub.upload import upload_repository
    url = None
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = arguments.stage or Path(temp_directory, "repository")
        file_names = stage_repository(
            arguments.model, directory, arguments.repo_id, is_space=arguments.space, index_path=arguments.factchecks
        )
        if not (arguments.stage or arguments.dry_run):
            url = upload_repository(directory, arguments.repo_id, is_space=arguments.space, is_public=arguments.public)
    if arguments.json:
        print_json({"files": file_names, "url": url})
    else:
        print(url or "\n".join(file_names))
