"""A local stand-in for the servers that corpora come from."""

import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FileServer(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        folder.mkdir()
        self.folder, self.address = folder, f"http://127.0.0.1:{self.server_port}"
        self.faults = []  # for the next requests: an HTTP status, or ("cut", bytes to send)
        self.starts = []  # of the bodies sent
        self.knows_ranges = True


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.server.folder / self.path.lstrip("/")
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int) or not path.is_file():
            return self.send_error(fault or 404)
        content = path.read_bytes()
        tag = f'"{zlib.crc32(content)}"'
        resumes = server.knows_ranges and self.headers["If-Range"] == tag
        start = int(self.headers["Range"].strip("bytes=-")) if resumes else 0
        server.starts.append(start)
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        self.wfile.write(content[start:][: fault and fault[1]])

    def log_message(self, *_):
        pass
