"""A company's network on loopback: a private CA, and a web proxy that alone knows the provider."""

import select
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

NAME = "provider.test"


class Authority:
    def __init__(self, folder):
        self._ca, self._folder = trustme.CA(), folder
        self.file = str(folder / "ca.pem")
        self._ca.cert_pem.write_to_path(self.file)

    def secure(self, server, asks_for_certificate=False):
        """Makes a server that has not started speak TLS, and gives its URL."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert(NAME, "127.0.0.1").configure_cert(context)
        if asks_for_certificate:
            self._ca.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
        server.socket = context.wrap_socket(server.socket, server_side=True)
        return f"https://127.0.0.1:{server.server_port}"

    def client_variables(self):
        issued = self._ca.issue_cert("client.test")
        issued.cert_chain_pems[0].write_to_path(self._folder / "client.pem")
        issued.private_key_pem.write_to_path(self._folder / "client.key")
        return {
            "CLAUDE_CODE_CLIENT_CERT": str(self._folder / "client.pem"),
            "CLAUDE_CODE_CLIENT_KEY": str(self._folder / "client.key"),
        }


class WebProxy(ThreadingHTTPServer):
    """Tunnels `NAME` to one port on loopback, and refuses all else."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.url, self.port, self.asked = f"http://127.0.0.1:{self.server_port}", port, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Tunnel(BaseHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(f"{self.command} {self.path}")

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        if self.path != f"{NAME}:443":
            self.send_error(403)
            return
        with socket.create_connection(("127.0.0.1", self.server.port)) as far, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)
