"""A certificate authority for one bot. Its key is never stored."""

import ipaddress
import os
import ssl
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID

SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
)
"""Where programs that read no variable look for their roots."""
_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "DENO_CERT", "HEX_CACERTS_PATH"),
)
_JAVA_PASSWORD = "changeit"
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True, slots=True)
class Trust:
    server: ssl.SSLContext
    variables: dict[str, str]
    """They make a program trust the server."""
    server_for: Callable[[str], ssl.SSLContext]
    """For one more host."""


def bundle_in(folder: Path) -> Path:
    return folder / "roots.pem"


def make_trust(hosts: Iterable[str], folder: Path, *, real_roots: bool) -> Trust:
    """Write the bot's trust stores into the folder. With `real_roots`, it can also verify real hosts."""
    authority_key = ec.generate_private_key(ec.SECP256R1())
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = (
        _certificate("harness sandbox authority", authority_key, authority_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(authority_key, hashes.SHA256())
    )

    def server_for(*names: str) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            _certificate("harness sandbox", key, authority_key)
            .add_extension(x509.SubjectAlternativeName(map(_subject_name, names)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(authority_key, hashes.SHA256())
        )
        return _server_context(certificate, key, folder)

    roots = authority.public_bytes(_PEM) + (_real_roots() if real_roots else b"")
    bundle_in(folder).write_bytes(roots)
    java_store = folder / "roots.p12"
    java_store.write_bytes(_for_java(roots))
    java_options = (
        f'-Djavax.net.ssl.trustStore="{java_store}" -Djavax.net.ssl.trustStorePassword={_JAVA_PASSWORD}'
    )
    variables = dict.fromkeys(_BUNDLE_VARIABLES, str(bundle_in(folder)))
    variables["JAVA_TOOL_OPTIONS"] = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {java_options}".strip()
    return Trust(server_for(*hosts), variables, server_for)


def _subject_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _certificate(
    name: str, key: ec.EllipticCurvePrivateKey, authority_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    def named(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(named(name))
        .issuer_name(named("harness sandbox authority"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=30))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False)
    )


def _real_roots() -> bytes:
    """The system's roots, and any that the user has added through a variable."""
    system = [path for path in SYSTEM_BUNDLES if os.path.isfile(path)][:1]
    added = [os.environ[name] for name in _BUNDLE_VARIABLES if os.path.isfile(os.environ.get(name, ""))]
    return b"\n".join(Path(path).read_bytes() for path in dict.fromkeys([*system, *added]))


def _for_java(roots: bytes) -> bytes:
    import warnings

    # Some old roots have a serial number that the library warns about.
    with warnings.catch_warnings(action="ignore"):
        certificates = x509.load_pem_x509_certificates(roots)
    entries = [pkcs12.PKCS12Certificate(each, b"root %d" % at) for at, each in enumerate(certificates)]
    # The store holds nothing secret, so the password need not be slow to try.
    password = serialization.PrivateFormat.PKCS12.encryption_builder().kdf_rounds(1)
    return pkcs12.serialize_java_truststore(entries, password.build(_JAVA_PASSWORD.encode()))


def _server_context(
    certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey, folder: Path
) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    # The `ssl` module loads a key only from a file.
    path = folder / "server.pem"
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(_PEM) + private)
    context.load_cert_chain(path)
    path.unlink()
    return context
