"""The store that GitHub redirects to for a job's log: another origin, which must never be sent a credential."""

import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LogStore:
    def __init__(self, violations):
        self.violations, self.files, self.status, self._server = violations, {}, 200, None

    def link_to(self, text):
        if not self._server:
            self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
            self._server.store = self
            threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        target = f"/log?sig={secrets.token_hex(8)}"
        self.files[target] = text if isinstance(text, bytes) else text.encode()
        return f"http://127.0.0.1:{self._server.server_port}{target}"

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        store = self.server.store
        if "Authorization" in self.headers:
            store.violations.append("a credential was sent to the log store")
        body = store.files.pop(self.path)
        self.send_response(store.status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *unused):
        pass
