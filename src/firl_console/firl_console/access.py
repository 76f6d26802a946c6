"""Who may use the console: a page that it served itself, on this computer, under its token."""

import hmac
import re
import secrets

from websockets.http11 import Request

ADDRESS = "127.0.0.1"
# Any port, since an SSH tunnel's may differ. Other names could be made to point at this computer.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")


class Access:
    """The token is new in every run, and is the first part of every address."""

    def __init__(self) -> None:
        self._token = secrets.token_urlsafe(24)

    def link(self, port: int) -> str:
        """For the operator alone."""
        return f"http://{ADDRESS}:{port}/{self._token}/"

    def resource(self, request: Request) -> str | None:
        """What is asked for behind the token; None if the request must be refused."""
        token, slash, name = request.path.removeprefix("/").partition("/")
        hosts = request.headers.get_all("Host")
        origins = request.headers.get_all("Origin")
        if not (slash and hmac.compare_digest(ascii(token), ascii(self._token))):
            return None
        if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
            return None
        # A browser always names the page that opens a socket, but not one that it navigates from.
        if (origins or "Upgrade" in request.headers) and origins != [f"http://{hosts[0]}"]:
            return None
        return name.partition("?")[0]
