"""Every use of sigstore-python's private parts, and the one patch that importing it needs. Nothing here sends.

Each part is looked up when it is used, inside `refusing` or the signer's `calling`. Those ask `changed` about any
error, so a release that renames one holds the run and is named.
"""

import re
import socket
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from provenance.errors import LimitError

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from sigstore import hashes, models, sign
    from sigstore._internal.timestamp import TimestampAuthorityClient
    from sigstore_models.common.v1 import PublicKey


def import_urllib3_offline() -> None:
    """sigstore imports urllib3, which on import binds a socket to try IPv6. Verification opens none."""
    if "urllib3" not in sys.modules:
        has_ipv6, socket.has_ipv6 = socket.has_ipv6, False
        try:
            import urllib3.util.connection
        finally:
            socket.has_ipv6 = has_ipv6
        urllib3.util.connection.HAS_IPV6 = has_ipv6


def changed(error: Exception) -> LimitError | None:
    """What to raise in place of an error that says that sigstore lacks a name, or takes other arguments."""
    owner = error.obj if isinstance(error, AttributeError) else None
    home = getattr(owner, "__module__", None) or getattr(owner, "__name__", "")
    arguments = isinstance(error, TypeError) and re.match(r"[\w.<>]+\(\) .*(positional|keyword)", str(error))
    if not (isinstance(error, ImportError) or home.startswith("sigstore") or arguments):
        return None
    from importlib.metadata import version

    return LimitError(
        f"sigstore {version('sigstore')} has changed a part that qattest uses ({error}). "
        "Upgrade qattest, or install an earlier sigstore."
    )


def public_root() -> bytes:
    """The one that sigstore ships. Its own loaders write a cache even when offline, and trust what is in it."""
    from sigstore._internal.tuf import DEFAULT_TUF_URL
    from sigstore._utils import read_embedded

    return read_embedded("trusted_root.json", DEFAULT_TUF_URL)


def verify_entry(entry: "models.TransparencyLogEntry", key: "PublicKey") -> None:
    from sigstore._internal.trust import Keyring, RekorKeyring

    entry._verify(RekorKeyring(Keyring([key])))


def root_of(config: "models.ClientTrustConfig") -> str:
    return config._inner.trusted_root.to_json()


def certificate_of(session: "sign.Signer") -> "Certificate":
    return session._signing_cert()


def timestamp_authorities(config: "models.ClientTrustConfig") -> list["TimestampAuthorityClient"]:
    """The public `signing_config` refuses an instance with no log or no certificate authority, which anchors allow."""
    from sigstore._internal.timestamp import TimestampAuthorityClient
    from sigstore.models import TSA_VERSIONS, SigningConfig

    offered = config._inner.signing_config
    valid = SigningConfig._get_valid_services(offered.tsa_urls, TSA_VERSIONS, offered.tsa_config)
    return [TimestampAuthorityClient(service.url) for service in valid]


def log_of(
    config: "models.ClientTrustConfig",
) -> Callable[["hashes.Hashed", bytes, "Certificate"], dict[str, Any]] | None:
    """The call by which a signer enters a signed digest in the instance's log, if it has one."""
    from sigstore._internal.rekor import client, client_v2
    from sigstore.models import REKOR_VERSIONS, SigningConfig

    offered = config._inner.signing_config
    logs = SigningConfig._get_valid_services(offered.rekor_tlog_urls, REKOR_VERSIONS, offered.rekor_tlog_config)
    if not logs:
        return None
    log = (client.RekorClient if logs[0].major_api_version == 1 else client_v2.RekorV2Client)(logs[0].url)
    return lambda *signed: log.create_entry(log._build_hashed_rekord_request(*signed))._inner.to_dict()
