"""Signing in: by code, by QR token, and the two-step password (SRP) after either."""

import hashlib
import os
import secrets
from functools import lru_cache
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram.model import OTHER_DC, random_id
from harness.sandbox.telegram.mtproto.call import Call
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry

request = Registry("MTProto: signing in")

# Telegram's own group. A client takes seconds to test any other prime, and knows this one by sight.
_PRIME = int(
    "c71caeb9c6b1c9048e6c522f70f13f73980d40238e3e21c14934d037563d930f48198a0aa7c14058229493"
    "d22530f4dbfa336f6e0ac925139543aed44cce7c3720fd51f69458705ac68cd4fe6b6b13abdc9746512969"
    "328454f18faf8c595f642477fe96bb2a941d5bcd1d4ac8cc49880708fa9b378e3c4f3a9060bee67cf9a4a4"
    "a695811051907e162753b56b0f6b410dba74d8a84b2a14b3144e0ef1284754fd17ed950d5965b4b9dd4658"
    "2db1178d169c6bc465b0d6ff9ca3928fef5b9ae4e418fc15e83ebea0f87fa9ff5eed70050ded2849f47bf9"
    "59d956850ce929851f0d8115f635b105ee2e4e15d04b2454bf6f4fadf034b10403119cd8e3b92fcc5b",
    16,
)
_GENERATOR = 3
_SALTS = (os.urandom(40), os.urandom(16))


def _check_application(call: Call, asked: Any) -> None:
    if (asked.api_id, asked.api_hash) != (call.shared.sign_in.api_id, call.shared.sign_in.api_hash):
        raise TelegramError("API_ID_INVALID")


def _check_phone(call: Call, asked: Any) -> None:
    if asked.phone_number.lstrip("+") != call.shared.sign_in.phone.lstrip("+"):
        raise TelegramError("PHONE_NUMBER_INVALID")


def _authorised(call: Call) -> Any:
    call.key.authorised, call.key.needs_password = True, False
    return types.auth.Authorization(call.view.user(call.me))


def _first_step_passed(call: Call) -> Any:
    if call.shared.sign_in.password is not None:
        call.key.needs_password = True
        raise TelegramError("SESSION_PASSWORD_NEEDED", 401)
    return _authorised(call)


@request("auth.sendCode", "auth.resendCode")
def send_code(call: Call, asked: Any) -> Any:
    if hasattr(asked, "api_id"):
        _check_application(call, asked)
    _check_phone(call, asked)
    call.key.code_hash = secrets.token_hex(9)
    return types.auth.SentCode(types.auth.SentCodeTypeApp(len(call.shared.sign_in.code)), call.key.code_hash)


@request("auth.signIn")
def sign_in(call: Call, asked: Any) -> Any:
    _check_phone(call, asked)
    if not asked.phone_code:
        raise TelegramError("PHONE_CODE_EMPTY")
    if not call.key.code_hash or asked.phone_code_hash != call.key.code_hash:
        raise TelegramError("PHONE_CODE_EXPIRED")
    if asked.phone_code != call.shared.sign_in.code:
        raise TelegramError("PHONE_CODE_INVALID")
    call.key.code_hash = ""
    return _first_step_passed(call)


@request("auth.exportLoginToken")
def export_login_token(call: Call, asked: Any) -> Any:
    _check_application(call, asked)
    key = call.key
    if key.qr_accepted:
        key.qr_accepted = False
        return types.auth.LoginTokenSuccess(_first_step_passed(call))
    key.qr_token = os.urandom(30)
    key.on_qr_accepted = lambda: call.push(types.UpdateShort(types.UpdateLoginToken(), call.world.now()))
    return types.auth.LoginToken(int(call.world.clock() + call.shared.sign_in.qr_lifetime), key.qr_token)


@request("auth.exportAuthorization")
def export_authorization(call: Call, asked: Any) -> Any:
    if asked.dc_id != OTHER_DC:
        raise TelegramError("DC_ID_INVALID")
    call.shared.sign_in.exported.add(grant := os.urandom(128))
    return types.auth.ExportedAuthorization(call.me.id, grant)


@request("auth.importAuthorization")
def import_authorization(call: Call, asked: Any) -> Any:
    if call.key.dc != OTHER_DC or asked.id != call.me.id or asked.bytes not in call.shared.sign_in.exported:
        raise TelegramError("AUTH_BYTES_INVALID")
    call.shared.sign_in.exported.remove(asked.bytes)
    return _authorised(call)


@request("auth.logOut")
def log_out(call: Call, asked: Any) -> Any:
    call.key.authorised = False
    return types.auth.LoggedOut()


def _hash(*parts: bytes | int) -> bytes:
    return hashlib.sha256(b"".join(p if isinstance(p, bytes) else p.to_bytes(256) for p in parts)).digest()


@lru_cache(maxsize=1)
def _verifier(password: str) -> int:
    one, two = _SALTS
    salted = _hash(two, _hash(one, password.encode(), one), two)
    stretched = hashlib.pbkdf2_hmac("sha512", salted, one, 100_000)
    return pow(_GENERATOR, int.from_bytes(_hash(two, stretched, two)), _PRIME)


def _public(password: str, secret: int) -> int:
    multiplier = int.from_bytes(_hash(_PRIME, _GENERATOR))
    return (multiplier * _verifier(password) + pow(_GENERATOR, secret, _PRIME)) % _PRIME


@request("account.getPassword")
def get_password(call: Call, asked: Any) -> Any:
    if not (call.key.authorised or call.key.needs_password):
        raise TelegramError("AUTH_KEY_UNREGISTERED", 401)
    method = types.PasswordKdfAlgoSHA256SHA256PBKDF2HMACSHA512iter100000SHA256ModPow(
        *_SALTS, _GENERATOR, _PRIME.to_bytes(256)
    )
    always = (method, types.SecurePasswordKdfAlgoUnknown(), os.urandom(256))
    if (password := call.shared.sign_in.password) is None:
        return types.account.Password(*always)
    srp_id, secret = call.key.srp = (random_id(), secrets.randbits(2048))
    return types.account.Password(
        *always,
        has_password=True,
        current_algo=method,
        srp_B=_public(password, secret).to_bytes(256),
        srp_id=srp_id,
    )


@request("auth.checkPassword")
def check_password(call: Call, asked: Any) -> Any:
    password, given, challenge = call.shared.sign_in.password, asked.password, call.key.srp
    call.key.srp = None
    if password is None or challenge is None or getattr(given, "srp_id", None) != challenge[0]:
        raise TelegramError("SRP_ID_INVALID")
    theirs, ours = int.from_bytes(given.A) % _PRIME, _public(password, challenge[1])
    scramble = int.from_bytes(_hash(theirs, ours))
    shared = pow(theirs * pow(_verifier(password), scramble, _PRIME), challenge[1], _PRIME)
    group = bytes(a ^ b for a, b in zip(_hash(_PRIME), _hash(_GENERATOR), strict=True))
    if not theirs or _hash(group, *map(_hash, _SALTS), theirs, ours, _hash(shared)) != given.M1:
        raise TelegramError("PASSWORD_HASH_INVALID")
    return _authorised(call)
