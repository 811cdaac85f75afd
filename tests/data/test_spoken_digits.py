import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sbhmm.data import fsdd, read_manifest
from sbhmm.data.download import recordings_digest
from sbhmm.data.spoken_digits import DIGEST
from sbhmm.errors import InputError

RECORDINGS = {"0_ann_9.wav": b"first", "0_ann_10.wav": b"second", "7_bo_35.wav": b"third"}
RECORDINGS_DIGEST = hashlib.sha256(
    b"".join(name.encode() + hashlib.sha256(data).digest() for name, data in sorted(RECORDINGS.items()))
).hexdigest()


def archive(recordings):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("repository/README.md", "Digits.")
        for name, data in recordings.items():
            zipped.writestr(f"repository/recordings/{name}", data)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.withheld, server.requests = 200, archive(RECORDINGS), 0, 0
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(server, tmp_path):
    url = f"http://127.0.0.1:{server.server_port}/digits.zip"
    return lambda: fsdd(url=url, digest=RECORDINGS_DIGEST, cache=tmp_path / "cache")


def test_downloads_once(download, server):
    utterances = download()
    assert [(each.id, each.speaker, each.text, each.split) for each in utterances] == [
        ("0_ann_9", "ann", "zero", "enroll"),
        ("7_bo_35", "bo", "seven", "test"),
    ]
    assert utterances[1].source.path.read_bytes() == b"third"
    assert download() == utterances
    assert server.requests == 1


def test_simultaneous_downloads_agree(download, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        first, second, third = pool.map(lambda _: download(), range(3))
    assert first == second == third
    assert len(list((tmp_path / "cache").iterdir())) == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "404"),
        ({"body": archive(RECORDINGS)[:-40]}, "not a zip file"),
        ({"withheld": 100}, "download failed"),
        ({"body": archive(RECORDINGS | {"0_ann_9.wav": b"changed"})}, "not the expected ones"),
        ({"body": archive(RECORDINGS | {"1_cy_0.wav": b"extra"})}, "not the expected ones"),
    ],
)
def test_a_failed_download_leaves_nothing(download, server, tmp_path, fault, cause):
    vars(server).update(fault)
    with pytest.raises(InputError, match=rf"^http.*{cause}.*data\.path=DIR$"):
        download()
    assert not list((tmp_path / "cache").iterdir())


def test_only_recordings_are_unpacked(download, server, tmp_path):
    server.body = archive(RECORDINGS | {"../../../stray.wav": b"outside"})
    download()
    assert {file.name for file in tmp_path.rglob("*") if file.is_file()} == set(RECORDINGS)


def test_a_changed_cache_is_refused(download):
    download()[0].source.path.unlink()
    with pytest.raises(InputError, match="delete the folder"):
        download()


def test_wrong_folders(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        fsdd(tmp_path / "gone")
    with pytest.raises(InputError, match="no FSDD recordings"):
        fsdd(tmp_path)


def test_the_published_corpus(corpora):
    root = corpora / "fsdd"
    assert fsdd(root) == fsdd(root / "recordings") == read_manifest(root / "manifest.csv")
    assert fsdd(root, splits=["test"]) == read_manifest(root / "manifest.csv", splits=["test"])
    assert recordings_digest(root / "recordings") == DIGEST
