"""Tests the rows, wording and advice of reports on attached games. CTest sets the paths."""

import itertools
import json
import os
import pathlib
import re
import shlex
import subprocess
import tempfile
import unittest

GAME = os.environ["MKA_REPORTS_GAME"]
OTHER_PROGRAM = os.environ["MKA_DUNGEON"]
WATCHED_COMMAND = shlex.join([GAME, "watch"])
ENGINE_TERMS = re.compile(r"\b(stage|phase|chunk|deliver|engine)|was sent by", re.IGNORECASE)
# The arguments that complete each subcommand that a hint names. FILE is the hint's file.
HINT_ARGUMENTS = {
    "audit": ["FILE", "--trial", "rehash"],
    "bisect": ["FILE", "--no-cause"],
    "compare": ["FILE", "COMMAND"],
    "info": ["FILE"],
    "replay": ["saved.mks", "FILE"],
    "run": ["FILE", "monsters", "--steps", "1"],
}


class ReportTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = pathlib.Path(directory.name)
        self.environment = dict(os.environ)

    def run_program(self, *command, **variables):
        return subprocess.run(
            command,
            cwd=self.directory,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def record_game(self, name, is_watched=False, fault=""):
        if is_watched:
            process = self.run_program(GAME, "watch", MKA_RECORD=f"{name}.mkr", FAULT=fault)
        else:
            outputs = ["--record", f"{name}.mkr", "--save", f"{name}.mks"]
            process = self.run_program(
                GAME, "run", "monsters", "--steps", "6", *outputs, FAULT=fault
            )
        self.assertEqual(process.returncode, 0, process.stdout)

    def list_desync_commands(self, fault):
        self.record_game("a")
        self.record_game("b", fault=fault)
        faulty_command = shlex.join(["env", f"FAULT={fault}", GAME])
        return [
            [OTHER_PROGRAM, "diff", "a.mkr", "b.mkr"],
            [GAME, "bisect", "b.mkr", "--no-cause"],
            [GAME, "bisect", "a.mkr", "--b", faulty_command, "--no-cause"],
            [GAME, "compare", WATCHED_COMMAND, f"{faulty_command} watch"],
        ]

    def list_advised_commands(self, output, program, file):
        """Returns the commands that `output` gives in full, and those that its hints name."""
        full_commands = re.findall(rf"^  Next .*: ({re.escape(program)} .*)", output, re.MULTILINE)
        commands = [shlex.split(line) for line in full_commands]
        for hint in re.findall(r"'mka ([^']+)'", output):
            words = hint.split() + HINT_ARGUMENTS[hint.split()[0]]
            values = {"FILE": file, "COMMAND": WATCHED_COMMAND}
            commands.append([program, *(values.get(word, word) for word in words)])
        return commands

    def test_one_removal_is_one_row_in_each_tool(self):
        for command in self.list_desync_commands("remove"):
            with self.subTest(command):
                result = json.loads(self.run_program(*command, "--json").stdout)
                self.assertEqual((result["row"], result["label"]), (3, "md"))
                self.assertTrue(result["aligned"])
                labels = [cell["label"] for column in result["columns"] for cell in column["cells"]]
                self.assertEqual(labels, ["md", "mi"])
                self.assertIn("likely, not proven", self.run_program(*command).stdout)
        saves = json.loads(self.run_program(GAME, "diff", "a.mks", "b.mks", "--json").stdout)
        self.assertEqual([row["label"] for row in saves["details"]], ["md", "mi"])

    def test_diff_aligns_rows_if_only_one_recording_logs_the_step(self):
        self.record_game("a")
        self.environment["MKA_HISTORY_BUDGET"] = "0"
        self.record_game("b", fault="remove")
        for files, expected_rows in ((["a.mkr", "b.mkr"], [3, 8]), (["b.mkr", "a.mkr"], [3, 7])):
            result = json.loads(self.run_program(OTHER_PROGRAM, "diff", *files, "--json").stdout)
            cells = [cell for column in result["columns"] for cell in column["cells"]]
            self.assertEqual([cell["row"] for cell in cells], expected_rows)
            self.assertIsNone(cells[0]["raw"][files.index("b.mkr")])
            self.assertEqual(result["notes"], [])

    def test_each_tool_says_that_only_the_order_differs(self):
        for command in [*self.list_desync_commands("swap"), [GAME, "diff", "a.mks", "b.mks"]]:
            with self.subTest(command):
                self.assertIn("only the order differs", self.run_program(*command).stdout)
                result = json.loads(self.run_program(*command, "--json").stdout)
                self.assertTrue(result.get("tables", [result])[0]["only_order"])

    def test_reports_have_none_of_the_engines_terms(self):
        for fault, budget in itertools.product(("cell", "remove"), ("0", "100")):
            self.environment["MKA_HISTORY_BUDGET"] = budget
            for command in self.list_desync_commands(fault):
                with self.subTest(command, fault=fault, budget=budget):
                    output = self.run_program(*command).stdout
                    self.assertIn("monsters.x", output)
                    self.assertNotRegex(output.replace(os.path.dirname(GAME), ""), ENGINE_TERMS)
        for arguments in (
            ["audit", "b.mkr", "--html", "audit.html"],
            ["bisect", "b.mkr", "--no-cause", "--html", "bisect.html"],
            ["games"],
            ["info", "b.mkr"],
            ["run", "monsters", "--steps", "2", "--profile"],
            ["trace", "a.mkr", "monsters.x:0"],
        ):
            with self.subTest(arguments):
                output = self.run_program(GAME, *arguments).stdout
                self.assertNotRegex(output.replace(os.path.dirname(GAME), ""), ENGINE_TERMS)
        for name in ("audit.html", "bisect.html"):
            page = (self.directory / name).read_text()
            self.assertIn("md", page)
            self.assertNotRegex(page, ENGINE_TERMS)

    def test_each_advised_command_works_on_its_file(self):
        advised_subcommands = set()
        kinds = ("restorable", "unrestorable", "watched")
        for kind, program, budget in itertools.product(kinds, (GAME, OTHER_PROGRAM), ("0", "100")):
            self.environment = os.environ | {"MKA_HISTORY_BUDGET": budget}
            if kind == "unrestorable":
                self.environment["UNRESTORABLE"] = "1"
            self.record_game("a")
            self.record_game("a", kind == "watched")
            self.record_game("b", kind == "watched", "cell")
            for file, arguments in (
                ("b.mkr", ["diff", "a.mkr", "b.mkr"]),
                ("b.mkr", ["bisect", "b.mkr", "--no-cause"]),
                ("b.mkr", ["bisect", "b.mkr", "--a", GAME, "--b", GAME, "--no-cause"]),
                ("b.mkr", ["replay", "b.mkr"]),
                ("a.mkr", ["diff", "a.mks", "a.mkr"]),
                ("a.mkr", ["show", "a.mkr", "monsters", "0"]),
                ("a.mks", ["replay", "a.mks"]),
            ):
                output = self.run_program(program, *arguments).stdout
                for command in self.list_advised_commands(output, program, file):
                    advised_subcommands.add(command[1])
                    if command[1] == "debug":
                        continue  # It requires a debugger, and has its own tests.
                    with self.subTest(command, kind=kind, budget=budget, advice=output):
                        process = self.run_program(*command)
                        self.assertIn(process.returncode, (0, 1), process.stdout)
                        if kind == "watched" and command[1] in ("bisect", "audit"):
                            self.assertIn("if the game took no input", output)
        self.assertEqual(advised_subcommands, HINT_ARGUMENTS.keys() | {"debug"})


if __name__ == "__main__":
    unittest.main()
