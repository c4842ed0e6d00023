"""One HTTP server for all the services, which keeps every request and can be told to fail."""

import base64
import datetime
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

import jwt

from tests.support.standins.authorities import VALID_FOR, Fulcio, Timestamps, b64, spki
from tests.support.standins.logs import RekorV1, RekorV2

ISSUER = "https://login.example.org"


class Services:
    """Writes config.json and root.json into `folder`. `down` names the services that answer 503."""

    def __init__(self, folder, version):
        self.folder, self.version = folder, version
        self.fulcio, self.timestamps = Fulcio(), Timestamps()
        self.log = RekorV1() if version == 1 else RekorV2()
        self.requests, self.down = [], set()
        self.life = datetime.timedelta(minutes=10)
        self.skew = datetime.timedelta()
        """How far the clocks of the log and the timestamp authority are ahead."""
        self._secret = jwt.PyJWK({"kty": "oct", "k": os.urandom(32).hex()}, "HS256")
        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self._server.services = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.config, self.root = folder / "config.json", folder / "root.json"
        self.root.write_text(json.dumps(self._trusted_root()))
        self.config.write_text(json.dumps(self._trust_config()))

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def token(self, name, issuer=ISSUER, life=300):
        now = int(time.time())
        claims = {"iss": issuer, "sub": "1234", "email": name, "aud": "sigstore", "iat": now - 600, "exp": now + life}
        return jwt.encode(claims, self._secret)

    def token_file(self, who):
        return self.folder / f"{who}.jwt"

    def key(self, who):
        """What `who`@example.org gives as --key."""
        if not self.token_file(who).exists():
            self.token_file(who).write_text(self.token(f"{who}@example.org") + "\n")
        return f"keyless:config={self.config},token={self.token_file(who)}"

    def identity(self, who, issuer=ISSUER):
        """What others trust to accept `who`."""
        return f"identity={who}@example.org,issuer={issuer},root={self.root}"

    def received(self, service):
        return [body for name, body in self.requests if name == service]

    def answer(self, service, query, headers, body):
        """The status, extra headers and content for a request."""
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        match service:
            case "log":
                return 201, {}, self.log.add(json.loads(body), now + self.skew)
            case "timestamps":
                return 200, {}, self.timestamps.stamp(body, now + self.skew)
            case "certificates":
                try:
                    token = headers["Authorization"].removeprefix("Bearer ")
                    claims = jwt.decode(token, self._secret, ["HS256"], audience="sigstore")
                except jwt.InvalidTokenError:
                    return 400, {}, {"message": "There was an error processing the identity token"}
                request = base64.b64decode(json.loads(body)["certificateSigningRequest"])
                chain = self.fulcio.issue(request, claims["email"], claims["iss"], now, self.life)
                return 200, {}, {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}
            case "/.well-known/openid-configuration":
                return 200, {}, {"authorization_endpoint": f"{self.url}/auth", "token_endpoint": f"{self.url}/token"}
            case "/auth":
                back = urlencode({"code": "person@example.org", "state": query["state"][0]})
                return 302, {"Location": f"{query['redirect_uri'][0]}?{back}"}, b""
            case "/token":
                return 200, {}, {"access_token": self.token(parse_qs(body.decode())["code"][0])}
            case "/actions":
                return 200, {}, {"value": self.token(query["workflow"][0])}
        return 404, {}, b""

    def _trusted_root(self):
        def log(key, details, log_id):
            public = {"rawBytes": b64(spki(key)), "keyDetails": details, "validFor": VALID_FOR}
            return {"baseUrl": self.url, "hashAlgorithm": "SHA2_256", "publicKey": public, "logId": {"keyId": log_id}}

        return {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "tlogs": [log(self.log.key, self.log.details, b64(self.log.id))],
            "ctlogs": [log(self.fulcio.ct_key, "PKIX_ECDSA_P256_SHA_256", b64(self.fulcio.ct_id))],
            "certificateAuthorities": [self.fulcio.describe(self.url)],
            "timestampAuthorities": [self.timestamps.describe(self.url, self.timestamps.leaf)],
        }

    def _trust_config(self):
        def service(path="", version=1):
            return [{"url": self.url + path, "majorApiVersion": version, "validFor": VALID_FOR, "operator": "tests"}]

        return {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": self._trusted_root(),
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": service(),
                "oidcUrls": service(),
                "rekorTlogUrls": service(version=self.version),
                "rekorTlogConfig": {"selector": "ANY"},
                "tsaUrls": service("/api/v1/timestamp"),
                "tsaConfig": {"selector": "ANY"},
            },
        }


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        services, url = self.server.services, urlsplit(self.path)
        routes = {
            "/api/v2/signingCert": "certificates",
            "/api/v1/timestamp": "timestamps",
            f"/api/v{services.version}/log/entries": "log",
        }
        service = routes.get(url.path, url.path or self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        services.requests.append((service, body))
        status, headers, content = (503, {}, b"")
        if service not in services.down:
            status, headers, content = services.answer(service, parse_qs(url.query), self.headers, body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_CONNECT = respond

    def log_message(self, *arguments):
        pass
