"""The subset of the Hub's HTTP API that huggingface_hub uses to create one repository and commit to it."""

import base64
import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_for_tests"


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.create_request = None
        self.private = None
        self.files, self.large_files, self.commit_count = {}, {}, 0
        self.error_statuses = {}  # maps a path substring to a status; None closes the connection

    def create_repository(self, body):
        url_prefix = "spaces/" * (body.get("type") == "space")
        response = {"url": f"{self.url}/{url_prefix}{body['organization']}/{body['name']}"}
        if self.create_request:
            return 409, response | {"error": "You already created this repo"}
        self.create_request, self.private = body, body.get("private", body.get("visibility") == "private")
        return 200, response

    def apply_commit(self, lines):
        for key, value in ((line["key"], line["value"]) for line in map(json.loads, lines)):
            if key == "deletedFile":
                del self.files[value["path"]]
            elif key == "file":
                self.files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                self.files[value["path"]] = self.large_files[value["oid"]]
        self.commit_count += 1
        return 200, {"commitUrl": f"{self.url}/someone/detector/commit/{'0' * 40}", "commitOid": "0" * 40}

    def handle_request(self, path, content):
        if path == "/api/repos/create":
            return self.create_repository(json.loads(content))
        if path == "/api/validate-yaml":
            return 200, {}
        if not self.create_request:
            return 404, {"error": "Repository not found"}
        if "/tree/" in path:
            return 200, [{"type": "file", "path": name, "size": 1, "oid": "0" * 40} for name in self.files]
        if "/preupload/" in path:  # as on the Hub, binary files must use LFS
            samples = {file["path"]: base64.b64decode(file["sample"]) for file in json.loads(content)["files"]}
            modes = {name: "lfs" if b"\0" in sample else "regular" for name, sample in samples.items()}
            files = [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes.items()]
            return 200, {"files": files}
        if path.endswith("/info/lfs/objects/batch"):
            actions = {"upload": {"href": f"{self.url}/storage"}}
            return 200, {
                "objects": [lfs_object | {"actions": actions} for lfs_object in json.loads(content)["objects"]]
            }
        if path == "/storage":
            self.large_files[hashlib.sha256(content).hexdigest()] = content
            return 200, {}
        if "/commit/" in path:
            return self.apply_commit(content.splitlines())
        return 200, {"id": "someone/detector", "private": self.private}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        error_statuses = [status for part, status in self.server.error_statuses.items() if part in self.path]
        if error_statuses == [None]:
            return
        if error_statuses:
            status, response = error_statuses[0], {"error": "Server error message"}
        elif self.path != "/storage" and self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, response = 401, {"error": "Invalid username or password."}
        else:
            status, response = self.server.handle_request(self.path, content)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *arguments):
        pass
