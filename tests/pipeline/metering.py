"""A relay on loopback that counts the requests to a test's S3 server, and can delay them."""

import re
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

from tests.services import HOST

_REQUEST = re.compile(rb"(GET|PUT|POST|HEAD|DELETE) (/\S*) HTTP/1\.1\r\n")


@dataclass
class Request:
    method: str
    target: str
    n_sent: int = 0
    n_received: int = 0


def staging_traffic(requests):
    """The number of requests, and the bytes written and read, headers included."""
    own = [request for request in requests if "_staging" in request.target]
    written = sum(request.n_sent for request in own if request.method == "PUT")
    return len(own), written, sum(request.n_received for request in own if request.method == "GET")


@contextmanager
def metered(store, latency=0):
    """The same store behind the relay, and the list of its requests."""
    requests, port = [], int(store.endpoint.rpartition(":")[2])

    class Relay(socketserver.BaseRequestHandler):
        current = None

        def handle(self):
            with suppress(OSError), socket.create_connection((HOST, port)) as server:
                for end in (server, self.request):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.answer, args=[server], daemon=True).start()
                while data := self.request.recv(1 << 20):
                    if line := _REQUEST.match(data):
                        self.current = Request(line[1].decode(), unquote(line[2].decode()))
                        requests.append(self.current)
                        time.sleep(latency)
                    self.current.n_sent += len(data)
                    server.sendall(data)
                server.shutdown(socket.SHUT_RDWR)

        def answer(self, server):
            with suppress(OSError):
                while data := server.recv(1 << 20):
                    self.current.n_received += len(data)
                    self.request.sendall(data)
                self.request.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield replace(store, endpoint=f"http://{HOST}:{relay.server_address[1]}"), requests
        finally:
            relay.shutdown()
