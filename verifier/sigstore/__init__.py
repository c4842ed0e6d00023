"""Offline verification of what Sigstore's services signed. Only keyless or anchored evidence imports this."""

from verifier.sigstore.private import import_urllib3_offline

import_urllib3_offline()
