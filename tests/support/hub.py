"""The part of the Hugging Face hub's API that `datasets` uses, served on loopback from a folder."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qs, unquote, urlsplit

LATEST = "a" * 40


def write_card(folder, configs):
    """`configs` maps each config to its splits' file patterns."""
    listed = [
        {"config_name": name, "data_files": [{"split": split, "path": path} for split, path in splits.items()]}
        for name, splits in configs.items()
    ]
    (folder / "README.md").write_text(f"---\nconfigs: {json.dumps(listed)}\n---\n")


@contextmanager
def serve_hub(root, heads):
    """Serves `root/OWNER/NAME/COMMIT/...`. `heads` maps each repository to the commit of its main branch."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = unquote(urlsplit(self.path).path)
            parts = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?", url)
            if not parts or parts[1] not in heads:
                return self._send(404, b"", {"X-Error-Code": "RepoNotFound"})
            repository, action, revision, name = parts.groups()
            commit = heads[repository] if revision in (None, "main") else revision
            folder = root / repository / commit
            if not folder.is_dir():
                return self._send(404, b"", {"X-Error-Code": "RevisionNotFound"})
            if not (folder / (name or "")).exists():
                return self._send(404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
            if action == "resolve":
                content = (folder / name).read_bytes()
                return self._send(200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()})
            if action == "tree":
                deep = "recursive=true" in self.path.lower()
                answer = [_entry(path, folder) for path in (folder / name).glob("**/*" if deep else "*")]
            elif action == "paths-info":
                names = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
                answer = [_entry(folder / one, folder) for one in names if (folder / one).exists()]
            else:
                files = [{"rfilename": str(path.relative_to(folder))} for path in folder.rglob("*") if path.is_file()]
                answer = {"id": repository, "sha": commit, "siblings": files}
            return self._send(200, json.dumps(answer).encode(), {})

        do_HEAD = do_POST = do_GET  # noqa: N815

        def _send(self, status, content, headers):
            if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
                status, content = 206, content[int(wanted[1]) : int(wanted[2]) + 1]
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def hub_in_this_process(folder, *repositories):
    """Has `snapshot_download` use the hub in `folder/hub`. Gives a function that lists the files downloaded."""
    from huggingface_hub import constants

    def downloaded():
        snapshots = (folder / "downloads").glob("*/snapshots/*")
        return sorted(str(path.relative_to(one)) for one in snapshots for path in one.rglob("*") if path.is_file())

    with (
        serve_hub(folder / "hub", dict.fromkeys(repositories, LATEST)) as url,
        mock.patch.multiple(
            constants,
            ENDPOINT=url,
            HUGGINGFACE_CO_URL_TEMPLATE=url + "/{repo_id}/resolve/{revision}/{filename}",
            HF_HUB_CACHE=str(folder / "downloads"),
            HF_HUB_OFFLINE=False,
        ),
    ):
        yield downloaded


def _entry(path, folder):
    kind = "file" if path.is_file() else "directory"
    return {"type": kind, "path": str(path.relative_to(folder)), "size": path.stat().st_size, "oid": "0" * 40}
