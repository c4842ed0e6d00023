"""A certificate authority with its CT log, and an RFC 3161 timestamp authority."""

import base64
import datetime
import hashlib
import struct

from cryptography import x509
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from rfc3161_client._rust import parse_timestamp_request

START = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
END = datetime.datetime(2099, 1, 1, tzinfo=datetime.UTC)
ECDSA = ec.ECDSA(SHA256())
VALID_FOR = {"start": "2020-01-01T00:00:00Z"}


def new_p256():
    return ec.generate_private_key(ec.SECP256R1())


def b64(data):
    return base64.b64encode(data).decode()


def spki(key):
    return key.public_key().public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo)


def der(tag, *parts):
    body = b"".join(parts)
    size = len(body).to_bytes((len(body).bit_length() + 7) // 8 or 1)
    return bytes([tag]) + (size if len(body) < 128 else bytes([128 + len(size)]) + size) + body


def sequence(*parts):
    return der(0x30, *parts)


def integer(value):
    return der(2, value.to_bytes(value.bit_length() // 8 + 1))


def oid(dotted):
    first, second, *rest = map(int, dotted.split("."))
    body = bytearray([40 * first + second])
    for arc in rest:
        shifts = range(7 * (max(arc.bit_length() - 1, 0) // 7), -1, -7)
        body += bytes((arc >> shift & 127) | (128 if shift else 0) for shift in shifts)
    return der(6, body)


def usage(*allowed):
    names = (
        "digital_signature content_commitment key_encipherment data_encipherment key_agreement "
        "key_cert_sign crl_sign encipher_only decipher_only"
    )
    return x509.KeyUsage(**{name: name in allowed for name in names.split()})


def named(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


class Authority:
    def __init__(self, name):
        self.key, self.name = new_p256(), named(name)
        builder = self.builder(self.name, self.key.public_key(), START, END)
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        self.root = builder.add_extension(usage("key_cert_sign", "crl_sign"), True).sign(self.key, SHA256())

    def builder(self, subject, key, start, end):
        return (
            x509.CertificateBuilder(self.name, subject, key, x509.random_serial_number(), start, end)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False)
        )

    def describe(self, url, *leaves):
        chain = [{"rawBytes": b64(each.public_bytes(pem.Encoding.DER))} for each in (*leaves, self.root)]
        subject = {"organization": "tests", "commonName": self.name.rfc4514_string()}
        return {"subject": subject, "uri": url, "certChain": {"certificates": chain}, "validFor": VALID_FOR}


class Fulcio(Authority):
    def __init__(self):
        super().__init__("certificates")
        self.ct_key = new_p256()
        self.ct_id = hashlib.sha256(spki(self.ct_key)).digest()

    def issue(self, request, name, issuer, now, life):
        """The PEM chain for a signing request, with one embedded SCT."""
        csr = x509.load_pem_x509_csr(request)
        assert csr.is_signature_valid
        alternative = x509.UniformResourceIdentifier(name) if "://" in name else x509.RFC822Name(name)
        builder = self.builder(x509.Name([]), csr.public_key(), now, now + life)
        for extension, critical in (
            (usage("digital_signature"), True),
            (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False),
            (x509.SubjectAlternativeName([alternative]), True),
            (raw_extension("1.3.6.1.4.1.57264.1.1", issuer.encode()), False),
            (raw_extension("1.3.6.1.4.1.57264.1.8", der(12, issuer.encode())), False),
        ):
            builder = builder.add_extension(extension, critical)
        sct = self._sct(builder.sign(self.key, SHA256()).tbs_certificate_bytes, now)
        leaf = builder.add_extension(raw_extension("1.3.6.1.4.1.11129.2.4.2", der(4, sized(sized(sct)))), False)
        return [each.public_bytes(pem.Encoding.PEM).decode() for each in (leaf.sign(self.key, SHA256()), self.root)]

    def _sct(self, tbs, now):
        """RFC 6962, section 3.2."""
        time = struct.pack("!Q", int(now.timestamp()) * 1000)
        entry = b"\0\1" + hashlib.sha256(spki(self.key)).digest() + sized(tbs, 3)
        signature = self.ct_key.sign(b"\0\0" + time + entry + sized(b""), ECDSA)
        return b"\0" + self.ct_id + time + sized(b"") + b"\4\3" + sized(signature)


def raw_extension(dotted, value):
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(dotted), value)


def sized(data, width=2):
    return len(data).to_bytes(width) + data


class Timestamps(Authority):
    def __init__(self):
        super().__init__("timestamps")
        self.leaf_key = new_p256()
        builder = self.builder(named("timestamper"), self.leaf_key.public_key(), START, END)
        builder = builder.add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING]), True)
        self.leaf = builder.add_extension(usage("digital_signature"), True).sign(self.key, SHA256())

    def stamp(self, query, now):
        """A TimeStampResp: a TSTInfo in CMS SignedData."""
        request = parse_timestamp_request(query)
        sha256, tst_info = sequence(oid("2.16.840.1.101.3.4.2.1")), oid("1.2.840.113549.1.9.16.1.4")
        info = sequence(
            integer(1),
            oid("1.3.6.1.4.1.57264.2"),
            sequence(sha256, der(4, request.message_imprint.message)),
            integer(x509.random_serial_number()),
            der(24, f"{now:%Y%m%d%H%M%S}Z".encode()),
            integer(request.nonce),
        )
        attributes = {
            "1.2.840.113549.1.9.3": tst_info,
            "1.2.840.113549.1.9.4": der(4, hashlib.sha256(info).digest()),
            "1.2.840.113549.1.9.16.2.47": sequence(sequence(sequence(der(4, self.leaf.fingerprint(SHA256()))))),
        }
        signed = sorted(sequence(oid(name), der(0x31, value)) for name, value in attributes.items())
        signer = sequence(
            integer(1),
            sequence(self.name.public_bytes(), integer(self.leaf.serial_number)),
            sha256,
            der(0xA0, *signed),
            sequence(oid("1.2.840.10045.4.3.2")),
            der(4, self.leaf_key.sign(der(0x31, *signed), ECDSA)),
        )
        content = sequence(
            integer(3),
            der(0x31, sha256),
            sequence(tst_info, der(0xA0, der(4, info))),
            der(0xA0, self.leaf.public_bytes(pem.Encoding.DER)),
            der(0x31, signer),
        )
        return sequence(sequence(integer(0)), sequence(oid("1.2.840.113549.1.7.2"), der(0xA0, content)))
