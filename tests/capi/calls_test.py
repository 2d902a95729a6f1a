"""Tests MKA_COUNT_CALL with two builds of a watched game. CTest sets the paths."""

import json
import os
import shlex
import subprocess
import tempfile
import unittest

TOOL = os.environ["MKA_DUNGEON"]
GAME = os.environ["MKA_CALLS_GAME"]
MOVED_GAME = os.environ["MKA_MOVED_CALLS_GAME"]
EXTRA_SOUND = {
    "file": "calls_game.c",
    "line": 100,
    "function": "play_sound",
    "lines": [[100], [130]],
    "counts": [3, 2],
    "differs_in": "count",
    "before_step": False,
    "proven": True,
    "ambiguous": False,
}


class CallSiteTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = directory.name

    def run_tool(self, *arguments, exit_code=1):
        process = subprocess.run(
            [TOOL, *arguments], cwd=self.directory, capture_output=True, text=True, check=False
        )
        self.assertEqual(process.returncode, exit_code, process.stdout + process.stderr)
        return process.stdout

    def record_game(self, name, *command):
        subprocess.run(
            command, cwd=self.directory, env=os.environ | {"MKA_RECORD": name}, check=True
        )
        return name

    def test_compare_and_diff_match_sites_whose_lines_have_moved(self):
        faulty = self.record_game("a.mkr", GAME, "sound")
        reference = self.record_game("b.mkr", MOVED_GAME, "none")
        programs = [shlex.join([GAME, "sound"]), shlex.join([MOVED_GAME, "none"])]
        for arguments in (
            ["compare", *programs],
            ["compare", faulty, programs[1]],
            ["diff", faulty, reference],
        ):
            with self.subTest(arguments):
                result = json.loads(self.run_tool(*arguments, "--json"))
                self.assertEqual(result["column"], "damage")
                self.assertEqual(result["calls"][0], EXTRA_SOUND)
                self.assertEqual([site["differs_in"] for site in result["calls"][1:]], ["values"])
        self.assertIn(
            "calls_game.c:100 (line 130 in b) in play_sound made 3 calls in a and 2 in b",
            self.run_tool("compare", *programs),
        )

    def test_a_draw_before_begin_tick_is_reported_as_before_the_step(self):
        programs = [shlex.join([GAME, fault]) for fault in ("particle", "none")]
        site = json.loads(self.run_tool("compare", *programs, "--json"))["calls"][0]
        self.assertEqual(site["function"], "spawn_particle")
        self.assertEqual(site["counts"], [1, 0])
        self.assertTrue(site["before_step"])

    def test_salvage_preserves_the_counts(self):
        faulty = self.record_game("a.mkr", GAME, "sound")
        reference = self.record_game("b.mkr", MOVED_GAME, "none")
        path = os.path.join(self.directory, faulty)
        os.truncate(path, os.path.getsize(path) - 40)
        self.run_tool("salvage", faulty, "-o", "c.mkr", exit_code=0)
        result = json.loads(self.run_tool("diff", "c.mkr", reference, "--json"))
        self.assertEqual(result["calls"][0], EXTRA_SOUND)


if __name__ == "__main__":
    unittest.main()
