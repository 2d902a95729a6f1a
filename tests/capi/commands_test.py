"""Tests games in C through the command line. CTest sets the paths in the environment."""

import json
import os
import shlex
import subprocess
import tempfile
import unittest

DUNGEON = os.environ["MKA_DUNGEON"]
OWN_LOOP = os.environ.get("MKA_OWN_LOOP")


class CommandTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = directory.name

    def run_command(self, command, exit_code=0, **variables):
        process = subprocess.run(
            command,
            cwd=self.directory,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(process.returncode, exit_code, process.stdout + process.stderr)
        return process.stdout

    def run_mka(self, line, exit_code=0):
        return json.loads(self.run_command([DUNGEON, *shlex.split(line), "--json"], exit_code))

    def run_compare(self, program, first, second, exit_code):
        commands = [f"{shlex.quote(program)} {arguments}" for arguments in (first, second)]
        return self.run_mka(shlex.join(["compare", *commands]), exit_code)

    def test_a_recording_replays_and_passes_its_audit(self):
        self.run_mka("run dungeon --steps 40 --keyframes 15 --record a.mkr")
        self.assertEqual(self.run_mka("replay a.mkr")["steps_checked"], 40)
        self.assertFalse(self.run_mka("audit a.mkr")["diverged"])

    def test_worker_processes_start_regardless_of_argv0(self):
        self.run_mka("run dungeon --steps 5 --record a.mkr")
        for line in ("corpus verify .", "audit a.mkr --trial recording"):
            rename = 'exec -a no-such-program "$0" "$@"'
            result = json.loads(
                self.run_command(["bash", "-c", rename, DUNGEON, *line.split(), "--json"])
            )
            self.assertNotIn("warnings", result)

    def test_a_game_continues_from_a_save_in_another_process(self):
        uninterrupted = self.run_mka("run dungeon --set monsters=30 --steps 60")
        self.run_mka("run dungeon --set monsters=30 --steps 25 --save a.mks")
        resumed = self.run_mka("run dungeon --load a.mks --steps 35")
        self.assertEqual(resumed["fingerprint"], uninterrupted["fingerprint"])

    def test_audit_catches_state_that_is_not_described(self):
        self.run_mka("run dungeon --set fault=hidden --steps 40 --record a.mkr")
        self.assertEqual(self.run_mka("replay a.mkr")["steps_checked"], 40)
        self.assertTrue(self.run_mka("audit a.mkr", 1)["diverged"])

    def test_bisect_finds_an_injected_fault(self):
        self.run_mka("run dungeon --steps 30 --record a.mkr --poke 12:map.height:20:3")
        report = self.run_mka("bisect a.mkr", 1)
        location = [report[key] for key in ("step", "table", "column")]
        self.assertEqual(location, [12, "map", "height"])

    def test_a_failing_step_and_a_broken_invariant_are_reported(self):
        failed = self.run_mka("run dungeon --set fault=step", 1)
        self.assertIn("step 7: the roof fell in", json.dumps(failed))
        broken = self.run_mka("run dungeon --set fault=count --steps 7", 1)
        self.assertIn("the population is miscounted", json.dumps(broken))

    def test_compare_names_the_cell_and_the_part(self):
        self.assertEqual(
            self.run_compare(DUNGEON, "watched 30 0", "watched 30 0", 0)["steps_checked"], 30
        )
        report = self.run_compare(DUNGEON, "watched 30 0", "watched 30 9", 1)
        location = [report[key] for key in ("step", "table", "column", "system")]
        self.assertEqual(location, [9, "things", "hp", "spells"])
        self.assertEqual(int(report["replayed"]) - int(report["recorded"]), 100)

    def test_exit_finishes_a_recording(self):
        self.run_command([DUNGEON, "watched", "25", "0"], MKA_RECORD="watched.mkr")
        self.run_command([DUNGEON, "recorded", "25", "driven.mkr"])
        for name in ("watched.mkr", "driven.mkr"):
            self.run_mka(f"check {name}")
            info = self.run_mka(f"info {name}")
            self.assertEqual([info["ending"], info["steps"]], ["finished", 25])
        self.assertEqual(self.run_mka("replay driven.mkr")["steps_checked"], 25)

    @unittest.skipUnless(OWN_LOOP, "Chipmunk2D was not found")
    def test_compare_finds_the_perturbed_ball(self):
        self.assertFalse(self.run_compare(OWN_LOOP, "--steps 90", "--steps 90", 0)["diverged"])
        report = self.run_compare(OWN_LOOP, "--steps 90", "--steps 90 --nudge 70", 1)
        location = [report[key] for key in ("step", "table", "column", "row", "system")]
        self.assertEqual(location, [70, "balls", "spin", 7, "physics"])
        self.assertNotEqual(report["recorded"], report["replayed"])


if __name__ == "__main__":
    unittest.main()
