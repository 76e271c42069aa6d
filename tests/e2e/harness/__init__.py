"""What the end-to-end tests stand on. docs/testing.md describes it."""

import time
from pathlib import Path
from typing import Callable, TypeVar

SOURCE_ROOT = Path(__file__).resolve().parents[3]

# How long anything may take before a test gives up. It is generous, for loaded machines.
TIMEOUT_S = 60.0

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str = "", timeout: float = TIMEOUT_S) -> T:
    """Polls until the condition gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
