"""Small, valid media files."""

import io
import math
import wave

from harness.files.samples import png

__all__ = ["png", "wav"]


def wav(seconds: float = 0.25, pitch: float = 440.0, rate: int = 8000) -> bytes:
    samples = (128 + int(100 * math.sin(math.tau * pitch * n / rate)) for n in range(int(seconds * rate)))
    out = io.BytesIO()
    with wave.open(out, "wb") as sound:
        sound.setnchannels(1)
        sound.setsampwidth(1)
        sound.setframerate(rate)
        sound.writeframes(bytes(samples))
    return out.getvalue()
