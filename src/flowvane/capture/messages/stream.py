"""What is remembered of one direction of a connection, and what a decoder can answer."""

import numpy as np

#: A decoder returns how many bytes it has dealt with, which may be more than it was given, or:
NEEDS_MORE, NO_MESSAGE = 0, -1

#: What the next bytes should be. Once a connection is ENCRYPTED, they are not looked at.
START, HEADERS, BODY, FIRST_CHUNK, CHUNK, ENCRYPTED = range(6)

STREAM = np.dtype(
    [
        ("uid", "i8"),  # of the flow that last used this place
        ("event", "i8"),  # the event of the HTTP message being read
        ("hello", "i8"),  # the event of the TLS hello
        ("unanswered", "i8"),  # the event of the oldest request that has no reply
        ("buffer", "u4"),  # the ticket of the buffer that holds the start of a message
        ("early_buffer", "u4"),  # the same, for segments that came before their turn
        ("seq", "u4"),  # of the first byte that is not yet dealt with
        ("early_seq", "u4"),
        ("length", "i4"),  # of the HTTP body or chunk that comes next, or -1
        ("held", "u2"),  # bytes in each of the two buffers
        ("early", "u2"),
        ("expects", "u1"),
        ("service", "u1"),
        ("begun", "u1"),  # whether `seq` is known
        ("replying", "u1"),
        ("chunked", "u1"),
    ],
    align=True,
)
