import mmap
import resource
import threading
from concurrent.futures import Future
from typing import Any

from numpy.typing import NDArray

from ulna import _native
from ulna._error import Error, guard_memory

# A thread's stack is as large as `ulimit -s` says. Where that has no limit, it is less than this.
USUAL_STACK_BYTES = 8 << 20
# For a new thread's first frames and objects.
STARTING_BYTES = 2 << 20


def _check_room_for_a_thread() -> None:
    """`Thread.start` waits for ever if the thread gets a stack, but then no memory to begin."""
    stack, _ = resource.getrlimit(resource.RLIMIT_STACK)
    mmap.mmap(-1, max(stack, USUAL_STACK_BYTES) + STARTING_BYTES, mmap.MAP_PRIVATE).close()


class RunFuture(Future[dict[str, NDArray[Any]]]):
    """A queued run. It counts as pending until it ends, since it can be cancelled until then."""

    def __init__(self, session: _native.Session, run: _native.QueuedRun) -> None:
        super().__init__()
        self._run = run
        # Only once this is cancelled, or the stopped run's Error could get here first.
        self.add_done_callback(lambda _: run.stop())
        # The runtime's threads should not queue for the GIL, so one of Python's waits for them.
        try:
            _check_room_for_a_thread()
            threading.Thread(target=self._finish, args=(session,), name="ulna-future").start()
        except (RuntimeError, MemoryError, OSError) as error:
            run.stop()
            message = f"a thread to wait for run_async could not be started: {error}"
            raise Error(message, "limit") from error

    @guard_memory
    def _wait(self, session: _native.Session) -> dict[str, NDArray[Any]]:
        return session.wait_for(self._run)

    def _finish(self, session: _native.Session) -> None:
        try:
            results = self._wait(session)
        except Exception as error:
            if self.set_running_or_notify_cancel():
                self.set_exception(error)
        else:
            if self.set_running_or_notify_cancel():
                self.set_result(results)
