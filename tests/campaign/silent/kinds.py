"""The kinds of finding that ranktape gives about a defect that need not stop a job."""

COLLECTIVE_MISMATCH = "collective-mismatch"
TYPE_MISMATCH = "type-mismatch"
UNMATCHED_MESSAGE = "unmatched-message"
UNSAFE_SEND = "unsafe-send"
LEAK = "leak"
EPOCH_ERROR = "epoch-error"
INVALID_ARGUMENT = "invalid-argument"
BUFFER_CONFLICT = "buffer-conflict"
OUT_OF_BOUNDS = "out-of-bounds"
MESSAGE_RACE = "message-race"

WARNINGS = (
    COLLECTIVE_MISMATCH,
    TYPE_MISMATCH,
    UNMATCHED_MESSAGE,
    UNSAFE_SEND,
    LEAK,
    EPOCH_ERROR,
    INVALID_ARGUMENT,
    BUFFER_CONFLICT,
    OUT_OF_BOUNDS,
    MESSAGE_RACE,
)

# What a latent deadlock is called once --strict has made it happen.
HANGS = ("deadlock", COLLECTIVE_MISMATCH, UNMATCHED_MESSAGE, UNSAFE_SEND)
CYCLES = ("deadlock", UNSAFE_SEND)
