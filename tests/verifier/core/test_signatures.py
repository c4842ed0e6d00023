import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature, encode_dss_signature

from attest import Run
from attest.signing.signer import KeySigner
from policies.signers import P256_ORDER
from verifier import verify


@pytest.mark.parametrize("pattern", ["links/seal.*", "attestations/seal.*"])
def test_the_other_valid_form_of_a_p256_signature_is_a_change(tmp_path, pattern):
    signer = KeySigner.of(ec.generate_private_key(ec.SECP256R1()))
    with Run(tmp_path, signer) as run:
        for _ in range(8):
            run.attest("work")
    assert verify(tmp_path, signer=signer.principal).decision == "allow"

    path = next(tmp_path.glob(pattern))
    document = json.loads(path.read_text())
    written = document.get("dsseEnvelope", document)["signatures"][0]["sig"]
    r, s = decode_dss_signature(base64.b64decode(written))
    path.write_text(
        path.read_text().replace(written, base64.b64encode(encode_dss_signature(r, P256_ORDER - s)).decode())
    )
    [finding] = verify(tmp_path, signer=signer.principal).findings
    assert (finding.decision, "edited" in finding.message) == ("block", True)
