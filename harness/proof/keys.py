"""The signing key, the hash key, and the public forms of both."""

import base64
import hashlib
import hmac
import json
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from harness.errors import InputError
from harness.files import atomic
from harness.files.home import PRIVATE, private_dir
from harness.files.text import read_text
from harness.redact import Secret

SIGNING, HASH = "signing", "hash"

# RFC 8410 gives an Ed25519 key one DER form: this prefix, then its 32 bytes.
_PUBLIC_DER = bytes.fromhex("302a300506032b6570032100")
_PRIVATE_DER = bytes.fromhex("302e020100300506032b657004220420")
_SHORTEST_HASH_KEY = 16
_NEW_KEY = "`openssl rand -hex 32` makes one."


@dataclass(frozen=True)
class PublicKey:
    raw: bytes

    @classmethod
    def parse(cls, text: str) -> "PublicKey":
        # Bare hex is refused: that is how a private key looks, and this list is published.
        text = text.strip()
        marked = text.startswith(("ed25519:", "-----BEGIN PUBLIC KEY"))
        raw = _key_bytes(text.removeprefix("ed25519:"), _PUBLIC_DER) if marked else None
        if raw is None:
            raise InputError(
                "an entry of `trusted_keys` is not an Ed25519 public key",
                "Use the `ed25519:…` text that `harness proofs key` prints, or a PEM public key.",
            )
        return cls(raw)

    def __str__(self) -> str:
        return f"ed25519:{self.raw.hex()}"

    @property
    def pem(self) -> str:
        body = base64.b64encode(_PUBLIC_DER + self.raw).decode()
        return f"-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n"

    @cached_property
    def id(self) -> str:
        """The key id that securesystemslib gives it."""
        key = {"keytype": "ed25519", "keyval": {"public": self.raw.hex()}, "scheme": "ed25519"}
        return hashlib.sha256(json.dumps(key, separators=(",", ":")).encode()).hexdigest()

    @cached_property
    def _key(self) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(self.raw)

    def verifies(self, signature: bytes, data: bytes) -> bool:
        try:
            self._key.verify(signature, data)
        except InvalidSignature:
            return False
        return True


class SigningKey:
    def __init__(self, secret: Secret, source: str = "the signing key") -> None:
        seed = _key_bytes(secret.reveal(), _PRIVATE_DER)
        if seed is None:
            raise InputError(
                f"{source} is not an Ed25519 private key",
                f"It must be 32 bytes in hex or base64, or unencrypted PEM. {_NEW_KEY}",
            )
        self.private = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = PublicKey(self.private.public_key().public_bytes_raw())


class HashKey:
    def __init__(self, secret: Secret, source: str = "the hash key") -> None:
        self._key = secret.reveal().strip().encode(errors="replace")
        if len(self._key) < _SHORTEST_HASH_KEY:
            raise InputError(
                f"{source} is shorter than {_SHORTEST_HASH_KEY} characters, so it could be guessed", _NEW_KEY
            )
        self.id = self.hash("key", "id")[:16]

    def hash(self, kind: str, value: object) -> str:
        """The label keeps one number from being recognised as a chat here and a topic there."""
        return hmac.new(
            self._key, f"harness/1/{kind}\0{value}".encode(errors="replace"), "sha256"
        ).hexdigest()


def ensure_keys(root: Path, signing: Secret | None, hashing: Secret | None) -> tuple[SigningKey, HashKey]:
    """The given keys, or else the local ones, which are made on first use."""
    for kind, given in ((SIGNING, signing), (HASH, hashing)):
        if given is None and not os.path.lexists(_path(root, kind)):
            private_dir(root)
            with suppress(FileExistsError):  # Another run was first: its key is ours too.
                atomic.create(_path(root, kind), secrets.token_hex(32).encode() + b"\n", 0o600)
    (signing, signing_source), (hashing, hash_source) = (
        _find(root, SIGNING, signing),
        _find(root, HASH, hashing),
    )
    if signing.reveal().strip() == hashing.reveal().strip():
        raise InputError("the signing key and the hash key are the same", f"Use two keys. {_NEW_KEY}")
    return SigningKey(signing, signing_source), HashKey(hashing, hash_source)


def local_signing_key(root: Path) -> SigningKey | None:
    return SigningKey(*_find(root, SIGNING)) if os.path.lexists(_path(root, SIGNING)) else None


def local_hash_key(root: Path) -> HashKey | None:
    return HashKey(*_find(root, HASH)) if os.path.lexists(_path(root, HASH)) else None


def make_pin(key: HashKey, identity: str) -> str:
    """A target's hash, for a doctor that has no hash key. Its last part ties it to today's target."""
    body = f"{key.id}:{key.hash('target', identity)}"
    return f"{body}:{_seal(body, identity)}"


def read_pin(pin: str, identity: str) -> tuple[str, str] | None:
    """The hash key's id and the target's hash; None if the pin was made for another target."""
    match = re.fullmatch(r"(([0-9a-f]{16}):([0-9a-f]{64})):([0-9a-f]{16})", pin.strip())
    if not match:
        raise InputError(
            "an entry of `target_pins` is not a pin", "Copy the whole text that `harness proofs key` prints."
        )
    return (match[2], match[3]) if match[4] == _seal(match[1], identity) else None


def _seal(body: str, identity: str) -> str:
    return hashlib.sha256(f"{body}\0{identity}".encode(errors="replace")).hexdigest()[:16]


def _path(root: Path, kind: str) -> Path:
    return root / PRIVATE / f"{kind}.key"


def _find(root: Path, kind: str, given: Secret | None = None) -> tuple[Secret, str]:
    if given is not None:
        return given, f"the {kind} key"
    path = _path(root, kind)
    text = read_text(path).strip()
    # Any text can be a hash key, so one that was cut short would pass for a new one.
    if re.fullmatch(r"[0-9a-f]{0,63}", text):
        raise InputError(
            f"{path} is damaged: it has {len(text)} of its 64 digits",
            "Restore it. If you cannot, delete it and the proofs that were made with it, and run again.",
        )
    return Secret(text), str(path)


def _key_bytes(text: str, der_prefix: bytes) -> bytes | None:
    # CI secret stores often flatten a PEM file's line ends.
    body = re.sub(r"-----[A-Z ]+-----|\\[nr]|\s", "", text)
    try:
        hexadecimal = re.fullmatch(r"[0-9a-fA-F]{64}", body)
        raw = bytes.fromhex(body) if hexadecimal else base64.b64decode(body, validate=True)
    except ValueError:
        return None
    raw = raw.removeprefix(der_prefix)
    return raw if len(raw) == 32 else None
