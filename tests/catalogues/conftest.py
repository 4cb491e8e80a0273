"""A stand-in for VizieR and hips2fits, on this computer's loopback interface."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlparse

import astroquery.hips2fits
import astroquery.vizier
import pytest
from astroquery.query import BaseQuery


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(dict(parse_qsl(urlparse(self.path).query)))

    def do_POST(self):
        lines = self.rfile.read(int(self.headers["Content-Length"])).decode().splitlines()
        self.answer(dict(line.partition("=")[::2] for line in lines))

    def answer(self, request):
        self.server.requests.append(request)
        reply = self.server.reply(request)
        if reply is not None:
            status, body = reply
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def service(monkeypatch, tmp_path):
    """Set `reply` to a function from a request to (status, body); read `requests` afterwards."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], lambda request: (500, b"")
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(astroquery.vizier.VizierClass, "_server_to_url", lambda *_, **__: url)
        monkeypatch.setattr(astroquery.hips2fits.Conf, "server", url)
        (tmp_path / "cache").mkdir()
        monkeypatch.setattr(BaseQuery, "cache_location", tmp_path / "cache")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
