"""How a provider is reached: through which web proxy, and with which certificates.

Our proxy and our model client connect as the hosts do, so they read the hosts' own variables.
"""

import ipaddress
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct

from recall_tui.core.errors import RecallError

if TYPE_CHECKING:
    import ssl

    import aiohttp

LOOPBACK = "127.0.0.1"

_CA_VARIABLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
_CERTIFICATE = "CLAUDE_CODE_CLIENT_CERT"
_KEY = "CLAUDE_CODE_CLIENT_KEY"
_PASSPHRASE = "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"
_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy")
_EXEMPTIONS = ("no_proxy", "NO_PROXY")


class Upstream(Struct, frozen=True):
    """A provider's base URL, and all that is needed to connect to it."""

    url: str
    web_proxy: str = ""
    ca_files: tuple[str, ...] = ()  # trusted besides the system's and Mozilla's authorities
    certificate: str = ""  # the files of a client certificate, and the key's passphrase
    key: str = ""
    passphrase: str = ""
    # What a host does only when it sees the provider's own address, and we do in its place:
    headers: dict[str, str] = {}  # added to each request for a reply
    only_for: dict[str, str] = {}  # the headers of the one account that this route is right for
    cookies: tuple[str, ...] = ()  # how the names of the cookies to keep begin
    waits_for_network: bool = False

    def __repr__(self) -> str:
        return "Upstream(…)"  # its URLs may hold a key or a password

    @classmethod
    def at(
        cls, url: str, env: Mapping[str, str] = os.environ, proxy_variables: Sequence[str] = ()
    ) -> "Upstream":
        """`proxy_variables` are those that may name a web proxy, in the order of precedence."""
        scheme = urlsplit(url).scheme
        proxy = _web_proxy(url, env, proxy_variables or (f"{scheme}_proxy", "all_proxy"))
        if scheme == "http":
            env = {name: env[name] for name in _CA_VARIABLES if name in env}
        # A file that is missing only warns in Node, so it must not stop us.
        ca_files = [env[name] for name in _CA_VARIABLES if os.path.isfile(env.get(name, ""))]  # noqa: PTH113
        certificate, key, passphrase = (env.get(n, "") for n in (_CERTIFICATE, _KEY, _PASSPHRASE))
        upstream = cls(url, proxy, tuple(ca_files), certificate, key, passphrase)
        if ca_files or certificate:
            upstream.tls()  # so that a fault is named now, and not at the first request
        return upstream

    def tls(self) -> "ssl.SSLContext":
        import ssl  # these are slow to load, and only a connection needs them

        import certifi
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            for file in (certifi.where(), *self.ca_files):
                context.load_verify_locations(file)
        except OSError:
            raise RecallError(f"{file} holds no certificate that can be read", "use PEM") from None
        try:
            if self.certificate:  # given no passphrase, OpenSSL would ask on the terminal
                context.load_cert_chain(self.certificate, self.key or None, lambda: self.passphrase)
        except OSError:
            raise RecallError(
                f"the client certificate {self.certificate} cannot be loaded",
                f"check {_CERTIFICATE}, {_KEY} and {_PASSPHRASE}",
            ) from None
        return context

    def client(self, **options: Any) -> "aiohttp.ClientSession":
        """aiohttp's own reading of the environment is left off: it adds credentials from .netrc."""
        import aiohttp

        uses_tls = "https" in (urlsplit(self.url).scheme, urlsplit(self.web_proxy).scheme)
        connector = aiohttp.TCPConnector(limit=0, ssl=self.tls() if uses_tls else True)
        return aiohttp.ClientSession(connector=connector, proxy=self.web_proxy or None, **options)


def cause_of(error: Exception) -> str:
    """Why a connection failed. The error's own text can quote a header, and so a key."""
    if refused := getattr(getattr(error, "certificate_error", None), "verify_message", ""):
        return f"its certificate is refused: {refused}; name your CA's file in SSL_CERT_FILE"
    return type(error).__name__


def is_network_variable(name: str) -> bool:
    certificates = (*_CA_VARIABLES, _CERTIFICATE, _KEY, _PASSPHRASE)
    return name in certificates or name.lower() in (*_PROXY_VARIABLES, "no_proxy")


def loopback_exemption(env: Mapping[str, str], fixed: Mapping[str, str] = {}) -> dict[str, str]:
    """Variables that keep a host's requests to us, with their key, away from its web proxy.

    `fixed` are the host's variables that it would not let us replace.
    """
    if not any(_variable(env, name) for name in _PROXY_VARIABLES):
        return {}
    for name in _EXEMPTIONS:
        if name in fixed and not {LOOPBACK, "*"} & set(_listed(fixed[name])):
            raise RecallError(
                f"the host's settings fix {name}, so its web proxy would be sent your key in clear",
                f"add {LOOPBACK} to it there",
            )
    hosts = [host for name in _EXEMPTIONS for host in _listed(env.get(name, ""))]
    exempt = "*" if hosts and set(hosts) == {"*"} else ",".join(dict.fromkeys([*hosts, LOOPBACK]))
    return dict.fromkeys(_EXEMPTIONS, exempt)


def checked(url: str) -> str:
    """The URL, if the proxy can forward to it. It is never quoted, for it may hold a key."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise RecallError(
            "the upstream is no http or https URL",
            "give one such as https://api.anthropic.com",
        )
    if "@" in parts.netloc:
        raise RecallError("the upstream's URL holds a password", "let the host send it in a header")
    return url


def _web_proxy(url: str, env: Mapping[str, str], variables: Sequence[str]) -> str:
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    exempt = ("localhost", "127.0.0.0/8", "::1", *_listed(_variable(env, "no_proxy")))
    if any(_covers(entry, host, port) for entry in exempt):
        return ""
    proxy = next(filter(None, (_variable(env, name) for name in variables)), "")
    if not any(name.lower() in _PROXY_VARIABLES for name in env):
        from urllib.request import getproxies, proxy_bypass  # these read macOS's own settings

        proxy = "" if proxy_bypass(host) else getproxies().get(parts.scheme, "")
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    if proxy and not proxy.startswith(("http://", "https://")):
        raise RecallError("only an HTTP or HTTPS web proxy can be used", "name one in HTTPS_PROXY")
    return proxy


def _covers(entry: str, host: str, port: int) -> bool:
    """An entry of NO_PROXY: *, an address or a network, or a domain, which may have a port."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lower().removesuffix(f":{port}").lstrip("*.")
    return entry == "*" or host == domain or host.endswith(f".{domain}")


def _listed(hosts: str) -> list[str]:
    return hosts.replace(",", " ").split()


def _variable(env: Mapping[str, str], name: str) -> str:
    return env.get(name) or env.get(name.upper(), "")
