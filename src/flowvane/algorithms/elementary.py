"""Single-precision `log` and `exp` that vectorise; the C library's take one value at a time."""

import numpy as np

from flowvane.jit import kernel

f32 = np.float32
LN2 = f32(np.log(2))


@kernel(fastmath={"contract"}, forceinline=True)
def log(x: np.float32) -> np.float32:
    """The natural logarithm of a positive number, from the series of artanh.

    >>> round(log(f32(10)), 5)
    2.30259
    """
    bits = f32(x).view(np.int32)
    exponent = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa between √½ and √2
    mantissa = np.int32(bits - (exponent << 23)).view(f32)
    z = (mantissa - f32(1)) / (mantissa + f32(1))
    zz = z * z
    series = f32(2) + zz * (f32(2 / 3) + zz * (f32(2 / 5) + zz * f32(2 / 7)))
    return f32(np.int32(exponent)) * LN2 + z * series


@kernel(fastmath={"contract"}, forceinline=True)
def exp(x: np.float32) -> np.float32:
    """e to the power of `x`, for `x` <= 0. Never below e^-60, since denormal numbers are slow.

    >>> round(exp(f32(-1)), 5)
    0.36788
    """
    x = x if x > f32(-60) else f32(-60)
    whole = np.rint(x * f32(1 / LN2))
    r = x - whole * LN2
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * tail))
    return series * np.int32((np.int32(whole) + 127) << 23).view(f32)
