"""What one look at a run tells: all that screening needs, so that no run is read twice or kept in memory."""

import hashlib
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from confevi_core.errors import ConfeviError

_SAMPLES, _QUANTILES = 4096, 33
_HUGE_FILL = 1e19
_SMALL_FILLS = np.array(
    [-999, -999.9, -999.99, -9999, -9999.9, -99999, -999999, -32767, -32768, 9999, 99999, 1e10, -1e10], np.float32
)


@dataclass(frozen=True)
class Summary:
    fingerprint: str
    low: float
    high: float
    quantiles: np.ndarray
    """Evenly spaced, from a fixed sample of the valid cells."""
    holes: bytes
    """The masked cells, compressed; empty when there are none."""
    fills: tuple[float, ...]
    """Values that mark missing cells although the file does not say so."""
    dtype: np.dtype

    def masked(self, size: int) -> np.ndarray:
        """True in each masked cell, flat."""
        if not self.holes:
            return np.zeros(size, bool)
        return np.unpackbits(np.frombuffer(zlib.decompress(self.holes), np.uint8), count=size).view(bool)


def summarise(run: np.ndarray) -> Summary:
    """Raises ConfeviError, with the reason, for a run that is useless whatever the others hold."""
    values = run.ravel()
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        raise ConfeviError("every value is NaN or a fill value")
    if np.isinf(low) or np.isinf(high):
        raise ConfeviError("blown up: it holds infinite values")
    if fills := undeclared_fills(values):
        values = without(values, fills)
    missing = np.isnan(values)
    holes = zlib.compress(np.packbits(missing).tobytes(), 1) if missing.any() else b""
    valid = values[~missing] if holes else values
    low, high = float(valid.min()), float(valid.max())
    sample = np.sort(valid[_sample_positions(valid.size)]).astype(float)
    quantiles = sample[np.linspace(0, sample.size - 1, _QUANTILES).round().astype(int)]
    return Summary(_fingerprint(valid, sample, low, high), low, high, quantiles, holes, fills, run.dtype)


def undeclared_fills(values: np.ndarray) -> tuple[float, ...]:
    """Extremes that look like markers, such as -1e34 or -9999, and lie far from all the other values."""
    extremes = {float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))}
    suspects = [value for value in extremes if abs(value) >= _HUGE_FILL or np.float32(value) in _SMALL_FILLS]
    if not suspects:
        return ()
    rest = values[~np.isin(values, suspects) & ~np.isnan(values)]
    if not rest.size:
        return ()
    low, high = float(rest.min()), float(rest.max())
    return tuple(
        value
        for value in suspects
        if max(low - value, value - high)
        > (1e6 * max(-low, high) if abs(value) >= _HUGE_FILL else (high - low) / 4)
        > 0
    )


def without(values: np.ndarray, fills: tuple[float, ...]) -> np.ndarray:
    """A copy with NaN in place of each fill value."""
    with np.errstate(over="ignore"):
        markers = np.array([*fills, *np.array(fills, np.float32)]).astype(values.dtype)
    return np.where(np.isin(values, markers), np.nan, values)


@lru_cache(maxsize=4)
def _sample_positions(size: int) -> np.ndarray:
    return np.arange(size) if size <= _SAMPLES else np.sort(np.random.default_rng(0).integers(size, size=_SAMPLES))


def _fingerprint(valid: np.ndarray, sample: np.ndarray, low: float, high: float) -> str:
    # Hashing in single precision makes a run's float32 and float64 copies one run. A field that single precision
    # would flatten or overflow is hashed in double, or different runs would look the same.
    size = max(-low, high)
    single = 1e-30 < size < 1e38 and high - low > 1e-5 * size
    single = single and 2 * np.unique(sample.astype(np.float32)).size > np.unique(sample).size
    canonical = np.add(valid, 0.0, dtype=np.float32 if single else np.float64)  # adding zero turns -0.0 into 0.0
    return hashlib.sha256(canonical.data).hexdigest()[:32]
