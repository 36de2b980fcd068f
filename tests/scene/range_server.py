"""Serve a folder on loopback with range requests, to those who know the secret. Prints its port."""

import base64
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER, SECRET = Path(sys.argv[1]), sys.argv[2]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, query = self.path[1:].replace(";", "?").partition("?")
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if query != f"token={SECRET}" and login != f"ana:{SECRET}":
            return self.send_error(403)
        if not (FOLDER / name).is_file():
            return self.send_error(404)
        content = (FOLDER / name).read_bytes()
        asked = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        part = content[int(asked[1]) : int(asked[2]) + 1] if asked else content
        self.send_response(206 if asked else 200)
        if asked:
            last = int(asked[1]) + len(part) - 1
            self.send_header("Content-Range", f"bytes {asked[1]}-{last}/{len(content)}")
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
