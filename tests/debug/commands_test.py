"""Usage: commands_test.py BIN_DIRECTORY [TEST]...

Tests `debug` and `compare --debug` with a real debugger: MKA_TEST_DEBUGGER, or else gdb.
"""

import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

BIN_DIRECTORY = os.path.abspath(sys.argv.pop(1))
DEBUGGER = os.environ.get("MKA_TEST_DEBUGGER", "gdb")
C_GAME = "debug-c watch"
SKIP_EXIT_CODE = 77


def find_tracing_denial():
    """Returns gdb's message if the system denies ptrace or hardware watchpoints, or else None."""
    commands = ["set disable-randomization off", "starti", "watch -l *(char*)($sp - 8)", "continue"]
    process = subprocess.run(
        [DEBUGGER, "-batch", "-nx", *(f"-ex={command}" for command in commands), "true"],
        env=os.environ | {"LC_ALL": "C", "DEBUGINFOD_URLS": ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    denial = r"^(.*ptrace: .*|Could not insert hardware.*|Watchpoint 1: .*)$"
    match = re.search(denial, process.stdout + process.stderr, re.MULTILINE)
    return match[0] if match else None


def can_disable_address_randomization():
    if shutil.which("setarch") is None:
        return True
    command = ["setarch", os.uname().machine, "--addr-no-randomize", "true"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


require_fixed_addresses = unittest.skipUnless(
    can_disable_address_randomization(), "this system denies disabling address randomization"
)


class DebugTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = directory.name

    def run_shell(self, line, exit_code=0, input_text=""):
        process = subprocess.run(
            line,
            shell=True,
            cwd=self.directory,
            env=os.environ | {"PATH": BIN_DIRECTORY + os.pathsep + os.environ["PATH"]},
            input=input_text,
            capture_output=True,
            text=True,
            check=False,
        )
        output = process.stdout + process.stderr
        self.assertEqual(process.returncode, exit_code, output[-3000:])
        return process.stdout

    def run_json(self, line, exit_code=0):
        return json.loads(self.run_shell(f"{line} --debugger {DEBUGGER} --json", exit_code))

    def compare_fault(self, game, fault):
        return self.run_json(f"mka compare '{game}' 'FAULT={fault} {game}' --debug", 1)

    def debug_fault(self, fault):
        self.run_shell("debug-c run tiny --steps 4 --record game.mkr")
        return self.run_json(f"FAULT={fault} debug-c debug game.mkr")

    def assert_source(self, source, name):
        path, line = source.rsplit(":", 1)
        text = pathlib.Path(path).read_text(encoding="utf-8").splitlines()[int(line) - 1]
        self.assertRegex(text, rf"line: {name}\b")

    def assert_named(self, report, verdict, name):
        self.assertEqual(report["write_verdict"], verdict, report)
        self.assert_source(report["source"], name)

    def test_the_only_write_to_a_global_is_named(self):
        self.assert_named(self.debug_fault("tax"), "only", "tax")

    @require_fixed_addresses
    def test_the_write_whose_omission_gives_the_recorded_value_is_named(self):
        report = self.debug_fault("upkeep")
        self.assertEqual([write["value"] for write in report["writes"]], [38, 38, 35, 39])
        self.assert_named(report, "omission", "add_gold")
        functions = [frame.split(" at ")[0] for frame in report["stack"]]
        self.assertEqual(functions, ["add_gold", "step_game"])
        self.assert_source(report["stack"][1].split(" at ")[1], "upkeep")

    def test_one_file_names_no_draw_of_a_generator(self):
        report = self.debug_fault("draw")
        self.assertEqual(len(report["writes"]), 3)
        self.assertNotIn("source", report)
        self.assertNotIn("stack", report)

    def test_two_builds_name_the_caller_of_the_extra_draw(self):
        self.run_shell("debug-c run tiny --steps 4 --record game.mkr")
        report = self.run_json("debug-c debug game.mkr --b 'FAULT=draw debug-c'")
        self.assert_named(report, "extra", "extra_draw")

    def test_builds_whose_lines_have_moved_are_aligned(self):
        report = self.run_json(f"mka compare 'debug-c-moved watch' '{C_GAME}' --debug", 1)
        self.assert_named(report, "missing", "inserted")

    def test_a_write_of_an_unchanged_value_is_matched(self):
        report = self.compare_fault(C_GAME, "tax")
        self.assert_named(report, "different", "tax")
        values = [(write["side"], write["value"]) for write in report["writes"]]
        self.assertEqual(values, [("a", 0), ("b", 1)])

    def test_a_named_write_replaces_the_note_on_begin_tick(self):
        line = f"mka compare '{C_GAME}' 'FAULT=tax {C_GAME}'"
        self.assertIn("begin_tick", self.run_shell(line, 1))
        self.assertNotIn("begin_tick", self.run_shell(f"{line} --debug --debugger {DEBUGGER}", 1))

    def test_writes_to_pointers_texts_and_between_ticks_are_named(self):
        for fault in ("pointer", "text", "between"):
            with self.subTest(fault):
                self.assert_named(self.compare_fault(C_GAME, fault), "extra", fault)

    @require_fixed_addresses
    def test_a_write_before_the_watch_is_named(self):
        report = self.run_json(f"mka compare '{C_GAME}' 'HANDICAP=1 {C_GAME}' --debug", 1)
        self.assertEqual(report["step"], 0)
        self.assert_named(report, "extra", "handicap")

    def test_the_earliest_write_among_the_differing_cells_is_named(self):
        report = self.compare_fault(C_GAME, "early")
        self.assertEqual(report["column"], "gold")
        self.assert_named(report, "extra", "early")
        self.assertEqual([other["cell"] for other in report["other_cells"]], ["world.gold"])

    @require_fixed_addresses
    def test_a_row_is_followed_when_it_moves(self):
        for game, fault, verdict in (
            (C_GAME, "before_move", "different"),
            (C_GAME, "after_move", "extra"),
            ("debug-cpp", "before_growth", "different"),
            ("debug-cpp", "after_growth", "extra"),
        ):
            with self.subTest(fault):
                self.assert_named(self.compare_fault(game, fault), verdict, fault)

    @require_fixed_addresses
    def test_a_new_row_and_a_subclass_member_on_another_thread_are_traced(self):
        for fault in ("new_row", "subclass"):
            with self.subTest(fault):
                self.assert_named(self.compare_fault("debug-cpp", fault), "different", fault)

    def test_the_last_run_of_a_rewound_tick_is_traced(self):
        report = self.compare_fault("REWIND=1 debug-cpp", "draw")
        self.assert_named(report, "extra", "draw")
        self.assertEqual(report["stack"][0].split(" at ")[0], "draw_random")

    def test_a_watched_recording_requires_the_command_of_its_game(self):
        self.run_shell(f"MKA_RECORD=game.mkr {C_GAME}")
        self.assertIn("--b COMMAND", self.run_json("mka debug game.mkr", 2)["error"]["next_step"])
        report = self.run_json(f"mka debug game.mkr --b 'FAULT=tax {C_GAME}'")
        self.assert_named(report, "only", "tax")

    def test_megabytes_of_log_do_not_hide_the_write(self):
        self.run_shell("debug-c run tiny --steps 4 --record game.mkr")
        report = self.run_json("LOG=1 debug-c debug game.mkr world.tax:0 --at 4")
        self.assert_named(report, "only", "tax")

    def test_an_interactive_debugger_stops_at_the_write_that_differs(self):
        output = self.run_shell(
            f"mka compare '{C_GAME}' 'FAULT=upkeep {C_GAME}' --stop --debugger {DEBUGGER}",
            1,
            "print gold + 1000\n",
        )
        self.assertIn("1035", output)

    def test_the_stock_program_has_line_information(self):
        self.run_shell("mka run faults --set fault=start_cache --steps 2 --record game.mkr")
        report = self.run_json("mka debug game.mkr")
        self.assertEqual(report["system"], "rents")
        self.assertIn("corpus/faults/", report["source"])


if __name__ == "__main__":
    if "lldb" not in DEBUGGER and (message := find_tracing_denial()):
        print(f"Skipped, as this system denies ptrace or hardware watchpoints: {message}")
        sys.exit(SKIP_EXIT_CODE)
    unittest.main()
