"""Every random choice and every cache key is a hash of the things that it may depend on."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    """A stable 128-bit hash of JSON values."""
    return digest(json.dumps(parts, sort_keys=True).encode())


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """A seed of 63 bits, which every library accepts."""
    return int(fingerprint(*parts)[:16], 16) >> 1
