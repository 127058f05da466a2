"""A certificate authority for one test."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Authority:
    def __init__(self, name="Test authority"):
        self._name, self._key = name, ec.generate_private_key(ec.SECP256R1())
        self.certificate = self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name):
        """A certificate and its key, as PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        formats = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        certificate = self._sign(name, key, x509.SubjectAlternativeName([x509.DNSName(name)]))
        return certificate, key.private_bytes(*formats).decode()

    def _sign(self, name, key, extension):
        subject, issuer = (x509.Name([x509.NameAttribute(x509.OID_COMMON_NAME, each)]) for each in (name, self._name))
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
        )
        signed = builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM).decode()
