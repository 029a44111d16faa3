"""Starts pytest, and its xdist workers, as forks of a process that has already imported the libraries.

Imports are most of a short run. A fork is a process like any other: it has its own id, folder, environment, streams
and exit code, and it can be killed. But all forks share one hash seed, and begin with those modules loaded.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path


class ForkServer:
    """Starts when it is first asked, and ends with the process that owns it."""

    def __init__(self, modules, environment):
        self._modules, self._environment, self._process = modules, environment, None
        # Not under pytest's folder: the path of a socket must be short.
        self._folder = tempfile.TemporaryDirectory(prefix="forks")
        self._address = str(Path(self._folder.name, "socket"))

    def popen(self, command, *, stdout, stderr, **_):
        """Stands in for `Pytester.popen`, which also puts the current folder on the path."""
        assert command[:2] == (sys.executable, "-mpytest")
        if self._process is None:
            self._start()
        path = os.pathsep.join(filter(None, [str(Path.cwd()), os.environ.get("PYTHONPATH")]))
        with Path(os.devnull).open() as nothing:
            streams = [stream.fileno() for stream in (nothing, stdout, stderr)]
            return Fork(self._address, command[1:], os.environ | {"PYTHONPATH": path}, streams)

    def _start(self):
        with socket.create_server(self._address, family=socket.AF_UNIX) as listener:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-P", __file__, str(listener.fileno()), *self._modules],
                cwd=self._folder.name,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
            )

    def close(self):
        if self._process:
            self._process.communicate()
        self._folder.cleanup()


class Fork:
    """As much of `subprocess.Popen` as pytester and execnet use."""

    stdin = None

    def __init__(self, address, arguments, environment, streams):
        self._arguments, self.returncode, self._reading = arguments, None, threading.Lock()
        self._connection = socket.socket(socket.AF_UNIX)
        self._connection.connect(address)
        socket.send_fds(self._connection, [b"\0"], streams)
        request = {"arguments": arguments, "environment": dict(environment), "folder": str(Path.cwd())}
        self._connection.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._receive()

    def wait(self, timeout=None):
        with self._reading:
            if self.returncode is None:
                if not select.select([self._connection], [], [], timeout)[0]:
                    raise subprocess.TimeoutExpired(self._arguments, timeout)
                self.returncode = self._receive()
                self._connection.close()
        return self.returncode

    def kill(self):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def _receive(self):
        number = self._connection.recv(4, socket.MSG_WAITALL)
        assert number, "the fork server has ended"
        return int.from_bytes(number, signed=True)


def _preload(modules):
    import pytest

    class Importer:
        """pytest warns of a plugin's package that was imported behind its back."""

        @pytest.hookimpl(tryfirst=True)
        def pytest_cmdline_main(self):
            for name in modules:
                importlib.import_module(name)
            return 0

    gc.disable()
    assert pytest.main(["--capture=no"], plugins=[Importer()]) == 0
    gc.freeze()  # Otherwise each fork's collector would walk, and so copy, all of it.
    gc.enable()


def _fork_workers_too(address):
    from execnet import gateway_base, gateway_io

    def start(self, command, execmodel):
        (their_input, ours_out), (ours_in, their_output) = os.pipe(), os.pipe()
        self.popen = Fork(address, command[-2:], os.environ, [their_input, their_output, 2])
        os.close(their_input)
        os.close(their_output)
        gateway_base.Popen2IO.__init__(self, os.fdopen(ours_out, "wb"), os.fdopen(ours_in, "rb"), execmodel)

    gateway_io.Popen2IOMaster.__init__ = start


def _reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _serve(listener):
    """Returns only in a fork, with its request. A process between the two reports the fork's id and exit code."""
    signal.signal(signal.SIGCHLD, _reap)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if os.fork():
                continue
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _, streams, _, _ = socket.recv_fds(connection, 1, 3)
            with connection.makefile() as lines:
                request = json.loads(lines.readline())
            pid = os.fork()
            for number, stream in enumerate(streams):
                if not pid:
                    os.dup2(stream, number)
                os.close(stream)
            if not pid:
                return request
            with suppress(OSError):  # Whoever asked may have been killed.
                connection.sendall(pid.to_bytes(4))
                connection.sendall(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))
            os._exit(0)
    os._exit(0)


def _become(arguments, environment, folder):
    """Does what `python ARGUMENTS` would do there."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = dict.fromkeys([folder, *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep)), *sys.path])
    importlib.invalidate_caches()
    tempfile.tempdir = None
    if "torch" in sys.modules and "OMP_NUM_THREADS" in environment:  # It reads that as it is imported.
        sys.modules["torch"].set_num_threads(int(environment["OMP_NUM_THREADS"]))
    if arguments[0] == "-c":
        sys.argv, program = ["-c"], partial(exec, arguments[1], {"__name__": "__main__"})
    else:
        sys.argv, program = arguments, partial(runpy.run_module, "pytest", run_name="__main__", alter_sys=True)
    try:
        program()
        code = 0
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        code = ending.code
    # Python's own way out, but for the freeing of every module, which takes longer than many a run.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _listener = socket.socket(fileno=int(sys.argv[1]))
    _preload(sys.argv[2:])
    _fork_workers_too(_listener.getsockname())
    _become(**_serve(_listener))
