"""Making Ctrl-C raise KeyboardInterrupt at any point of the program."""

import _thread
import signal
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager

RETRY_DELAY_SECONDS = 0.01


@contextmanager
def normalize_interrupts() -> Generator[None]:
    """Return a context in which SIGINT always propagates as KeyboardInterrupt, and prints no traceback.

    By default it doesn't in two cases. During an import, an extension module may print the exception and raise
    ImportError instead. In a finalizer or a callback, Python prints it and continues.
    """
    is_interrupted = False

    def handle_sigint(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt

    def handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            # Interrupt again after a delay, because an exception raised inside this hook would be discarded too.
            threading.Timer(RETRY_DELAY_SECONDS, _thread.interrupt_main).start()
        elif not is_interrupted:
            sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # A background job ignores SIGINT.
        yield
        return
    sys.unraisablehook = handle_unraisable
    signal.signal(signal.SIGINT, handle_sigint)
    try:
        yield
    except Exception:
        if is_interrupted:
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Nothing could catch a KeyboardInterrupt during Python's exit.
