"""The C API through a foreign-function interface, with no macro and no C compiler."""

import _ctypes
import ctypes as c
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

OK, GAME, USAGE, DAMAGED = range(4)
OTHER, I32, U64, F64 = 0, 6, 7, 10
Handle, Text, Size = c.c_void_p, c.c_char_p, c.c_size_t


class Error(c.Structure):
    _fields_ = (
        ("kind", c.c_int),
        *((name, Text) for name in ("file", "cause", "next_step", "message")),
    )


class Place(c.Structure):
    _fields_ = (
        ("name", Text),
        ("type", c.c_int),
        ("is_array", c.c_int),
        ("size", Size),
        ("offset", Size),
        ("struct_size", Size),
        ("address", Handle),
    )


Visit = c.CFUNCTYPE(None, Handle)
Start = c.CFUNCTYPE(Handle, c.c_uint64, Handle)
Input = c.CFUNCTYPE(c.c_int, Handle, Handle, Size, c.c_uint32)
GetInt = c.CFUNCTYPE(c.c_int64, Handle)


class Program(c.Structure):
    _fields_ = (("name", Text), ("summary", Text), ("define", Visit))


mka = c.CDLL(os.environ["MKA_LIBRARY"])
SOURCE = (Text, c.c_uint)
for name, (result, *arguments) in {
    "last_error": (c.POINTER(Error),),
    "fail": (None, Text),
    "set_context": (None, Handle),
    "context": (Handle,),
    "field": (None, Handle, c.POINTER(Place)),
    "int": (None, Handle, Text, GetInt, Handle),
    "array": (Handle, Handle, c.POINTER(Place), Size),
    "watch_start": (c.c_int, Handle, Text, Handle, Size, Visit, Handle),
    "tick": (c.c_int, Handle),
    "watch_save": (c.c_int, Handle, Text),
    "watch_close": (c.c_int, Handle),
    "main": (c.c_int, c.c_int, c.POINTER(Text), c.POINTER(Program)),
    "state": (Handle, Handle, Size),
    "on_start": (None, Handle, Start, Visit, *SOURCE),
    "on_step": (None, Handle, Visit, *SOURCE),
    "restorable": (None, Handle, Handle, *SOURCE),
    "input": (None, Handle, Text, Input, *SOURCE),
    "rename": (None, Handle, Text, Text, Text),
    "drop": (None, Handle, Text, Text),
    "send": (c.c_int, Handle, c.c_uint32, Text, Text, Size),
    "sim_start": (c.c_int, Handle, c.POINTER(Program), c.c_uint64, Handle),
    "sim_load": (c.c_int, Handle, c.POINTER(Program), Text),
    "sim_state": (Handle, Handle),
    "sim_orders": (Handle, Handle),
    "sim_step": (c.c_int, Handle),
    "sim_save": (c.c_int, Handle, Text),
    "sim_record": (c.c_int, Handle, Text),
    "sim_close": (c.c_int, Handle),
    "save_open": (c.c_int, Handle, Text),
    "save_ints": (c.c_int, Handle, Text, Text, Size, Size, c.POINTER(c.c_int64)),
    "save_reals": (c.c_int, Handle, Text, Text, Size, Size, c.POINTER(c.c_double)),
    "save_close": (None, Handle),
}.items():
    function = getattr(mka, "mka_" + name)
    function.restype, function.argtypes = result, arguments


def make_place(struct, name, kind, is_array=False, stored_as=None):
    field = getattr(struct, name)
    label = (stored_as or name).encode()
    return Place(label, kind, is_array, field.size, field.offset, c.sizeof(struct))


class Ship(c.Structure):
    _fields_ = (("cargo", c.c_int32), ("x", c.c_double))


class Fleet(c.Structure):
    _fields_ = (("wind", c.c_uint64), ("ships", Ship * 40_000))


FLEETS = {}


def describe_ships(state, cargo="cargo"):
    ship = mka.mka_array(state, make_place(Fleet, "ships", OTHER, True), c.sizeof(Ship))
    mka.mka_field(ship, make_place(Ship, "cargo", I32, stored_as=cargo))
    mka.mka_field(ship, make_place(Ship, "x", F64))


@Start
def start_game(seed, _game):
    fleet = Fleet(wind=seed)
    FLEETS[c.addressof(fleet)] = fleet
    return c.addressof(fleet)


@Visit
def end_game(state):
    del FLEETS[state]


@Visit
def step_game(state):
    fleet = FLEETS[state]
    fleet.wind = fleet.wind * 5 + 1
    fleet.ships[fleet.wind % 10].x += 0.5


@Input
def load_cargo(state, data, size, player):
    FLEETS[state].ships[player].cargo -= sum(c.string_at(data, size))
    return 1


def define_rules(game, step_callback=step_game):
    mka.mka_on_start(game, start_game, end_game, None, 0)
    mka.mka_on_step(game, step_callback, None, 0)
    mka.mka_input(game, b"load", load_cargo, None, 0)
    mka.mka_restorable(game, None, None, 0)
    return mka.mka_state(game, c.sizeof(Fleet))


@Visit
def define_game(game):
    state = define_rules(game)
    mka.mka_field(state, make_place(Fleet, "wind", U64))
    describe_ships(state)


@Visit
def define_sequel(game):
    describe_ships(define_rules(game), cargo="hold")
    mka.mka_rename(game, b"ships", b"cargo", b"hold")
    mka.mka_drop(game, b"world", None)


class CtypesTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.save = os.fsencode(directory.name) + b"/a.mks"
        self.recording = os.fsencode(directory.name) + b"/a.mkr"

    def assert_ok(self, status):
        self.assertEqual(status, OK, mka.mka_last_error().contents.message)

    def open_handle(self, open_function, close, *arguments):
        handle = Handle()
        self.assert_ok(open_function(c.byref(handle), *arguments))
        self.addCleanup(close, handle)
        return handle

    def start_watch(self, fleet, describe):
        memory = (c.addressof(fleet), c.sizeof(fleet))
        arguments = (b"fleet", *memory, Visit(describe), None)
        return self.open_handle(mka.mka_watch_start, mka.mka_watch_close, *arguments)

    def test_a_watched_state_is_read_back_from_its_save(self):
        fleet = Fleet()
        watch = self.start_watch(fleet, describe_ships)
        for index, ship in enumerate(fleet.ships):
            ship.cargo, ship.x = -index, index / 4
        self.assert_ok(mka.mka_tick(watch))
        self.assert_ok(mka.mka_watch_save(watch, self.save))

        save = self.open_handle(mka.mka_save_open, mka.mka_save_close, self.save)
        cargo, x = (c.c_int64 * 39_999)(), (c.c_double * 2)()
        self.assert_ok(mka.mka_save_ints(save, b"ships", b"cargo", 1, len(cargo), cargo))
        self.assert_ok(mka.mka_save_reals(save, b"ships", b"x", 6, 2, x))
        self.assertTrue(list(cargo) == [-index for index in range(1, 40_000)])
        self.assertEqual(list(x), [1.5, 1.75])

    def test_a_callback_finds_the_context_that_it_was_declared_in(self):
        getter = GetInt(lambda _item: mka.mka_context())

        def describe(state):
            for context in (11, 22):
                mka.mka_set_context(context)
                mka.mka_int(state, b"value_%d" % context, getter, None)

        fleet = Fleet()
        self.assert_ok(mka.mka_watch_save(self.start_watch(fleet, describe), self.save))
        save = self.open_handle(mka.mka_save_open, mka.mka_save_close, self.save)
        for context in (11, 22):
            value = c.c_int64()
            self.assert_ok(mka.mka_save_ints(save, b"world", b"value_%d" % context, 0, 1, value))
            self.assertEqual(value.value, context)

    def test_a_driven_game_records_replays_and_migrates(self):
        program = Program(b"fleet", None, define_game)
        sim = Handle()
        self.assert_ok(mka.mka_sim_start(c.byref(sim), program, 5, None))
        self.assert_ok(mka.mka_sim_record(sim, self.recording))
        for _ in range(4):
            self.assert_ok(mka.mka_send(mka.mka_sim_orders(sim), 2, b"load", b"\3\0\4", 3))
            self.assert_ok(mka.mka_sim_step(sim))
        self.assert_ok(mka.mka_sim_save(sim, self.save))
        self.assert_ok(mka.mka_sim_close(sim))
        self.assertEqual(FLEETS, {})

        argv = (Text * 4)(b"fleet", b"replay", self.recording, None)
        self.assertEqual(mka.mka_main(3, argv, program), 0)

        sequel = Program(b"fleet", None, define_sequel)
        loaded = self.open_handle(mka.mka_sim_load, mka.mka_sim_close, sequel, self.save)
        self.assertEqual(FLEETS[mka.mka_sim_state(loaded)].ships[2].cargo, -28)

    def test_an_error_names_the_c_declaration(self):
        getter = GetInt(lambda _item: 0)
        define_getter = Visit(lambda game: mka.mka_int(define_rules(game), b"tide", getter, None))
        program = Program(b"fleet", None, define_getter)
        self.assertEqual(mka.mka_sim_start(c.byref(Handle()), program, 5, None), USAGE)
        self.assertIn(b'mka_derived(item, "tide")', mka.mka_last_error().contents.next_step)

    def test_commands_that_start_processes_run_the_program_in_argv0(self):
        with tempfile.TemporaryDirectory() as directory:
            command = [sys.executable, "-B", __file__, "--run-commands", directory]
            process = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(process.returncode, 0, process.stdout + process.stderr)
        self.assertIn("all passed", process.stdout)

    def test_a_thread_that_ran_a_game_exits_after_the_library_is_unloaded(self):
        subprocess.run([sys.executable, "-B", __file__, "--unload"], check=True)

    def test_errors_are_returned_as_a_status(self):
        for describe, kind, cause in (
            (lambda state: mka.mka_field(state, make_place(Fleet, "wind", I32)), USAGE, b"8 bytes"),
            (lambda _state: mka.mka_fail(b"no wind"), GAME, b"no wind"),
        ):
            fleet, watch = Fleet(), Handle(1)
            memory = (c.addressof(fleet), c.sizeof(fleet))
            status = mka.mka_watch_start(c.byref(watch), b"fleet", *memory, Visit(describe), None)
            error = mka.mka_last_error().contents
            self.assertEqual([status, error.kind, watch.value], [kind, kind, None])
            self.assertIn(cause, error.cause)
        self.assertEqual(mka.mka_save_open(c.byref(Handle()), os.fsencode(__file__)), DAMAGED)

    def test_the_library_exports_its_header_and_contains_no_engine(self):
        def list_symbols(option):
            command = ["nm", option, "--defined-only", os.environ["MKA_LIBRARY"]]
            return subprocess.check_output(command, text=True)

        header = Path(os.environ["MKA_HEADER"]).read_text()
        declared = set(re.findall(r"^\w.*?\b(mka_\w+)\(", header, re.MULTILINE))
        declared |= set(re.findall(r"^extern .*\b(mka_\w+);", header, re.MULTILINE))
        # A debugger must find it even in a stripped library.
        declared |= {"mka_debug_step"}
        exported = {line.split()[-1] for line in list_symbols("--dynamic").splitlines()}
        self.assertEqual(exported, declared)
        all_symbols = list_symbols("--demangle")
        self.assertTrue("mka::Recorder::step" in all_symbols)
        self.assertEqual(re.findall(r"mka::(?:World|Game)::\w+", all_symbols), [])


def call_main(program, arguments):
    """Calls mka_main for a game that steps on a thread of this script."""
    with ThreadPoolExecutor(1) as executor:
        executor.submit(int).result()
        step_on_thread = Visit(lambda state: executor.submit(step_game, state).result())

        @Visit
        def define_threaded(game):
            mka.mka_field(define_rules(game, step_on_thread), make_place(Fleet, "wind", U64))

        argv = [os.fsencode(argument) for argument in (program, *arguments)]
        return mka.mka_main(
            len(argv), (Text * len(argv))(*argv), Program(b"fleet", None, define_threaded)
        )


def run_commands(directory):
    """Runs commands with a generated argv. Fails if it runs twice in `directory`."""
    tool = Path(directory, "tool")
    command = shlex.join([sys.executable, "-B", os.path.abspath(__file__), "--mka"])
    tool.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    tool.chmod(0o700)
    corpus = Path(directory, "corpus")
    corpus.mkdir()
    for arguments in (
        ["run", "fleet", "--steps", "3", "--record", corpus / "a.mkr"],
        ["corpus", "verify", corpus, "--timeout", "30"],
        ["audit", corpus / "a.mkr", "--trial", "recording"],
    ):
        if exit_code := call_main(tool, arguments):
            return exit_code
    return 0


def unload_before_thread_exit():
    """Runs a game on a thread that then unloads the library. Returns the process's exit code."""
    statuses = []

    @Visit
    def run_game(_argument):
        sim = Handle()
        program = Program(b"fleet", None, define_game)
        statuses.append(mka.mka_sim_start(c.byref(sim), program, 5, None))
        statuses.append(mka.mka_sim_close(sim))
        _ctypes.dlclose(mka._handle)

    # Unlike threading.Thread.join, pthread_join waits for the destructors of thread-specific data.
    libc, thread = c.CDLL(None), Handle()
    libc.pthread_create(c.byref(thread), None, run_game, None)
    libc.pthread_join(thread, None)
    return 0 if statuses == [OK, OK] else 1


if __name__ == "__main__":
    if sys.argv[1:2] == ["--unload"]:
        sys.exit(unload_before_thread_exit())
    if sys.argv[1:2] == ["--mka"]:
        sys.exit(call_main("no-such-program", sys.argv[2:]))
    if sys.argv[1:2] == ["--run-commands"]:
        sys.exit(run_commands(sys.argv[2]))
    unittest.main()
