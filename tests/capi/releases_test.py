"""Saves of a game in C, loaded by its next release and printed by the tools."""

import contextlib
import http.client
import json
import os
import shlex
import sqlite3
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import urlencode, urlsplit

RELEASES = {1: os.environ["MKA_RELEASE_1"], 2: os.environ["MKA_RELEASE_2"]}
DIFFERENT, GAME_ERROR, USAGE_ERROR, INCOMPATIBLE = 1, 1, 2, 4
AXE, LONGBOW = "1", "2"


class ReleaseTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def run_game(self, arguments, options="named arrays", release=1, exit_code=0):
        result = subprocess.run(
            [RELEASES[release], *shlex.split(arguments)],
            cwd=self.directory,
            env=os.environ | {"GAME_OPTIONS": options},
            capture_output=True,
            text=True,
            check=False,
        )
        output = result.stdout + result.stderr
        self.assertEqual(result.returncode, exit_code, output)
        return output

    def load_old_save(self, options, new_options="", release=2, exit_code=0):
        self.run_game("run game --steps 1 --save a.mks", options)
        return self.run_game("load a.mks", f"{options} {new_options}", release, exit_code)


class LoadTest(ReleaseTest):
    def load_old_state(self, *arguments, **keywords):
        output = self.load_old_save(*arguments, **keywords)
        return dict(line.split("=", 1) for line in output.splitlines())

    def test_named_numbers_load_by_name(self):
        state = self.load_old_state("named", "rename")
        expected = {
            "weapon": LONGBOW,
            "spare_weapon": LONGBOW,
            "rack": LONGBOW,
            "traits": "brave and wise",
            "goods": "iron",
            "stock": "20 30",
            "price": "7",
            "pet": "dragon",
            "think": "hunt",
        }
        self.assertEqual({key: state[key] for key in expected}, expected)

    def test_a_new_name_is_not_treated_as_a_rename(self):
        self.assertIn("bow", self.load_old_save("named", exit_code=INCOMPATIBLE))

    def test_unnamed_numbers_are_rejected_by_the_next_release(self):
        for member in ("weapon", "pet", "think"):
            with self.subTest(member):
                error = self.load_old_save(member, exit_code=INCOMPATIBLE)
                self.assertIn(f"world.{member}", error)

    def test_a_changed_description_proves_another_release_without_a_label(self):
        error = self.load_old_save("weapon unlabeled", exit_code=INCOMPATIBLE)
        self.assertIn("world.weapon", error)

    def test_a_new_member_has_the_start_value_of_the_same_key_or_zero(self):
        state = self.load_old_state("named units", "rename migration morale")
        self.assertEqual(state["morale"], "0;0;50 7;0;")
        self.assertIn("units.morale, as start or rebuild gives it to the same row", state["notes"])

    def test_unnamed_numbers_load_in_their_own_release(self):
        state = self.load_old_state("weapon pet think", release=1)
        self.assertEqual([state["weapon"], state["pet"], state["think"]], ["1", "dragon", "hunt"])

    def test_appended_retains_unnamed_numbers(self):
        self.assertEqual(self.load_old_state("weapon", "appended")["weapon"], "1")

    def test_former_names_translate_unnamed_numbers(self):
        self.assertEqual(self.load_old_state("weapon", "former rename")["weapon"], LONGBOW)

    def test_a_char_array_retains_the_bytes_after_a_zero(self):
        self.assertEqual(self.load_old_state("")["tiles"], "bc")

    def test_a_new_member_retains_its_start_value_and_is_noted(self):
        state = self.load_old_state("")
        self.assertEqual(state["speed"], "1.5")
        self.assertIn("world.speed", state["notes"])

    def test_a_migration_edits_cells_rows_lists_and_pointers(self):
        state = self.load_old_state("named units", "rename migration")
        expected_units = "dog4 0 >cat 12;ant1 2.5 >cat 11 12;cat3 4.5 >;ant5 2.5 >cat 11;"
        self.assertEqual(state["units"], expected_units)
        self.assertEqual(state["weapon"], AXE)

    def test_a_migration_cannot_read_an_unset_cell(self):
        options = "rename migration unchecked"
        error = self.load_old_save("named units", options, exit_code=GAME_ERROR)
        self.assertIn("world.speed is unset", error)


class ErrorSpellingTest(ReleaseTest):
    def test_a_rejected_load_names_the_c_declaration(self):
        for options, declaration in (
            ("weapon", 'call mka_declare_appended(game, "world", "weapon")'),
            ("weapon", 'mka_name_values and call mka_declare_former_names(game, "world", "weapon"'),
            ("stock", 'call mka_declare_appended(game, "world", "stock")'),
            ("stock", 'mka_name_indices and call mka_declare_former_names(game, "world", "stock"'),
            ("named", "declare mka_rename_value for each removed name"),
            ("copper", 'mka_rename_value(game, "iron", ...)'),
            ("copper", 'mka_drop_row(game, "prices", "iron")'),
        ):
            with self.subTest(declaration):
                self.assertIn(declaration, self.load_old_save(options, exit_code=INCOMPATIBLE))

    def test_the_recommended_drop_lets_the_save_load(self):
        self.assertIn("price=0", self.load_old_save("copper", "drop"))

    def test_a_rejected_description_names_the_c_declaration(self):
        for options, declaration in (
            ("getter", 'declare mka_derived(item, "level")'),
            ("visitor", 'with mka_rebuild; or declare mka_fixed_size(item, "racks")'),
        ):
            with self.subTest(declaration):
                self.assertIn(declaration, self.run_game("run game", options, 1, USAGE_ERROR))

    def test_a_failed_migration_names_the_c_functions(self):
        options = "rename migration unchecked"
        error = self.load_old_save("named units", options, exit_code=GAME_ERROR)
        self.assertIn("Check with mka_old_has_value, or use mka_old_convert_column", error)
        error = self.load_old_save("level", "overflow", exit_code=GAME_ERROR)
        self.assertIn("Change its type with mka_old_convert_column", error)


class BitFieldTest(ReleaseTest):
    def run_steer_command(self, fields, exit_code=0):
        fields = {"gear": 0, "turn": 0, "speed": 0} | fields
        command = {"step": 1, "command": "steer", "fields": fields}
        (self.directory / "commands.jsonl").write_text(json.dumps(command) + "\n")
        return self.run_game("run game --commands commands.jsonl --json", "level", 1, exit_code)

    def test_a_command_value_that_a_bit_field_truncates_is_an_error(self):
        for fields, message in (
            ({"gear": 9}, "line 1: field 'gear' cannot hold 9: setting it gives 1"),
            ({"gear": -1}, "line 1: field 'gear' cannot hold -1: setting it gives 7"),
            ({"turn": 4}, "line 1: field 'turn' cannot hold 4: setting it gives -4"),
            ({"speed": 1e300}, "line 1: field 'speed' cannot hold 1e+300"),
        ):
            with self.subTest(fields):
                self.assertIn(message, self.run_steer_command(fields, USAGE_ERROR))

    def test_extreme_values_and_a_rounded_float_are_accepted(self):
        result = json.loads(self.run_steer_command({"gear": 7, "turn": -4, "speed": 0.1}))
        self.assertEqual([result["commands"], result["rejected"]], [1, 0])

    def test_an_unnamed_enum_is_rejected_by_the_next_release(self):
        for member in ("holster", "hand"):
            with self.subTest(member):
                error = self.load_old_save(member, exit_code=INCOMPATIBLE)
                self.assertIn(f'mka_declare_appended(game, "world", "{member}")', error)

    def test_a_bool_needs_no_declaration(self):
        self.assertNotIn("is_armed", self.load_old_save("is_armed"))

    def test_a_hidden_type_loads_in_its_own_release_or_with_a_declaration(self):
        error = self.load_old_save("hidden", exit_code=INCOMPATIBLE)
        self.assertIn("world.holster, a bit-field that may be an enum", error)
        self.assertIn("holster=1", self.load_old_save("hidden", release=1))
        self.assertIn("holster=1", self.load_old_save("hidden", "plain"))
        self.assertIn(f"holster={LONGBOW}", self.load_old_save("hidden", "translate rename"))

    def test_a_load_into_a_narrower_bit_field_names_the_value(self):
        error = self.load_old_save("level", exit_code=GAME_ERROR)
        self.assertRegex(error, "world.level .* in row 0, 21 became 5")

    def test_a_renumbered_value_that_is_truncated_to_zero_is_rejected(self):
        error = self.load_old_save("sidearm", "rename", exit_code=GAME_ERROR)
        self.assertRegex(error, "world.sidearm .* in row 0, longbow became sword")

    def test_a_migration_cannot_set_a_value_that_is_truncated(self):
        error = self.load_old_save("level", "raise", release=1, exit_code=GAME_ERROR)
        self.assertRegex(error, "world.level .* in row 0, 32 became 0")

    def test_a_patch_cannot_set_a_value_that_is_truncated(self):
        self.run_game("run game --steps 1 --save a.mks", "level")
        arguments = "patch a.mks -o b.mks --set world.level:0=33"
        error = self.run_game(arguments, "level", exit_code=USAGE_ERROR)
        self.assertRegex(error, "world.level .* in row 0, 33 became 1")


class OutputTest(ReleaseTest):
    def setUp(self):
        super().setUp()
        self.run_game("run game --steps 2 --save a.mks --record a.mkr")

    def test_show_prints_names(self):
        lines = self.run_game("show a.mks world 0").splitlines()
        cells = dict(line.split(None, 1) for line in lines)
        expected = {
            "weapon": "bow",
            "traits": "BRAVE|WISE",
            "stock[iron]": "30",
            "pet": "dragon",
            "think": "hunt",
            "cursor": "map[2][1]",
        }
        self.assertEqual({key: cells.get(key) for key in expected}, expected)

    def test_show_prints_and_accepts_subscripts(self):
        elements = {
            "map[2][1]": 9,
            "cube[1][2][3]": 23,
            "flat[1][0][1][2]": 17,
            "prices[iron][1]": 3,
        }
        for element, row in elements.items():
            table = element.split("[")[0]
            self.assertEqual(self.run_game(f"show a.mks {table} {row}").splitlines()[0], element)
            shown = json.loads(self.run_game(f"show a.mks {table} {element} --json"))
            self.assertEqual(shown["row"], row)

    def test_a_subscript_beyond_its_dimension_is_rejected(self):
        error = self.run_game("show a.mks map [0][4]", exit_code=USAGE_ERROR)
        self.assertIn("map has no element '[0][4]'", error)

    def test_patch_accepts_and_diff_prints_names(self):
        edits = (
            "world.traits:0=FAST|WISE",
            "world.stock[iron]:0=31",
            "world.pet:0=rat",
            "world.cursor:0=map[0][3]",
            "map.value:map[1][2]=5",
        )
        output = self.run_game(f"patch a.mks -o b.mks --set {' --set '.join(edits)}")
        self.assertIn("map.value map[1][2]: 0 -> 5", output)
        lines = self.run_game("diff a.mks b.mks", exit_code=DIFFERENT).splitlines()
        self.assertIn("  world.traits, row 0: BRAVE|WISE -> FAST|WISE", lines)
        self.assertIn("  world.stock[iron], row 0: 30 -> 31", lines)
        self.assertIn("  world.pet, row 0: dragon -> rat", lines)
        self.assertIn("  world.cursor, row 0: map[2][1] -> map[0][3]", lines)
        self.assertIn("  map.value, map[1][2]: 0 -> 5", lines)

    def test_export_prints_names(self):
        lines = self.run_game("export a.mks --table world --columns stock,traits").splitlines()
        self.assertEqual(lines[0].split(",")[-3:], ["stock[stone]", "stock[iron]", "traits"])
        self.assertEqual(lines[1].split(",")[-3:], ["20", "30", "BRAVE|WISE"])
        self.assertIn("prices[iron][1],7", self.run_game("export a.mks --table prices"))

    def test_export_names_the_elements_of_a_list(self):
        self.assertIn("loot[iron][0],bow,2,0", self.run_game("export a.mks --table racks@loot"))

    def test_json_lines_have_the_names_of_values_and_elements(self):
        world = json.loads(self.run_game("export a.mks --table world --format jsonl"))
        self.assertEqual([world["weapon"], world["traits"]], ["bow", "BRAVE|WISE"])
        lines = self.run_game("export a.mks --table prices --format jsonl").splitlines()
        self.assertEqual(json.loads(lines[3]), {"row_name": "prices[iron][1]", "value": 7})

    @unittest.skipUnless(os.environ.get("MKA_HAS_SQLITE"), "it was built without SQLite")
    def test_a_database_has_names_beside_the_numbers(self):
        self.run_game("export a.mks --format sqlite -o a.db")
        with contextlib.closing(sqlite3.connect(self.directory / "a.db")) as database:
            for query, expected in (
                ('SELECT world."stock[iron]", world."stock[1]" FROM world', (30, 30)),
                ("SELECT weapon, traits FROM world", ("bow", "BRAVE|WISE")),
                ("SELECT row_name FROM world JOIN map ON cursor = map.row", ("map[2][1]",)),
                ("SELECT row, value FROM prices WHERE row_name = 'prices[iron][1]'", (3, 7)),
                ('SELECT row_name FROM "racks@loot" WHERE position = 2', ("loot[iron][0]",)),
            ):
                with self.subTest(query):
                    self.assertEqual(database.execute(query).fetchall(), [expected])

    def test_patch_names_a_pointer_and_an_element_of_a_list(self):
        edits = "--set world.cursor:0=3 --set racks@loot.value:2=4"
        output = self.run_game(f"patch a.mks -o b.mks {edits}")
        self.assertIn("world.cursor row 0: map[2][1] -> map[0][3]", output)
        self.assertIn("racks@loot.value owner bow, loot[iron][0]: 0 -> 4", output)

    def test_trace_names_a_pointer(self):
        self.assertIn(": map[2][1]", self.run_game("trace a.mkr world.cursor:0"))

    def test_trace_names_the_items_of_a_list(self):
        self.assertIn(" loot[iron][0] 0\n", self.run_game("trace a.mkr racks@loot.value:@bow"))

    def test_info_names_the_index_of_a_column(self):
        self.assertIn("  stock[iron] ", self.run_game("info a.mks --columns"))

    def test_compare_prints_flags_and_pointers(self):
        commands = [shlex.join([RELEASES[1], "watch", bits]) for bits in ("0", "2")]
        output = self.run_game(shlex.join(["compare", *commands]), exit_code=DIFFERENT)
        self.assertIn("BRAVE|FAST|WISE", output)
        self.assertIn("map[2][3]", output)

    def test_reports_have_names_as_text_and_as_html(self):
        cells = ("weapon:0:-1", "traits:0:2", "stock[iron]:0:1")
        pokes = [f"--poke 2:world.{cell}" for cell in cells] + ["--poke 2:map.value:map[1][3]:1"]
        self.run_game(f"run game --steps 3 --record b.mkr {' '.join(pokes)}")
        text = self.run_game("bisect b.mkr --html b.html", exit_code=DIFFERENT)
        page = (self.directory / "b.html").read_text()
        for name in ("sword", "BRAVE|FAST|WISE", "world.stock[iron]", "map[1][3]"):
            with self.subTest(name):
                self.assertIn(name, text)
                self.assertIn(f"<td>{name}<td>", page)

    def test_trace_accepts_subscripts(self):
        output = self.run_game("trace a.mkr map.value:map[2][1]")
        self.assertIn("map.value of map[2][1] at", output)
        self.assertIn("1 -> 2", output)

    def test_a_report_names_the_element_of_an_injected_fault(self):
        self.run_game("run game --steps 3 --record b.mkr --poke 2:map.value:map[1][3]:1")
        self.assertIn("map[1][3]", self.run_game("bisect b.mkr", exit_code=DIFFERENT))
        report = json.loads(self.run_game("bisect b.mkr --json", exit_code=DIFFERENT))
        self.assertEqual(report["row"], 7)

    def test_a_report_names_the_column_index_of_an_injected_fault(self):
        self.run_game("run game --steps 3 --record b.mkr --poke 2:world.stock[iron]:0:1")
        self.assertIn("world.stock[iron]", self.run_game("bisect b.mkr", exit_code=DIFFERENT))
        report = json.loads(self.run_game("bisect b.mkr --json", exit_code=DIFFERENT))
        self.assertEqual(report["column"], "stock[1]")

    def test_a_command_file_accepts_names(self):
        command = {"step": 1, "player": 0, "command": "equip", "fields": {"weapon": "sword"}}
        (self.directory / "commands.jsonl").write_text(json.dumps(command) + "\n")
        self.run_game("run game --commands commands.jsonl --save b.mks")
        shown = json.loads(self.run_game("show b.mks world 0 --json"))
        self.assertEqual(shown["columns"]["weapon"], "sword")


@unittest.skipUnless(os.environ.get("MKA_HAS_VIEW"), "it was built without the viewer")
class ViewerTest(ReleaseTest):
    def setUp(self):
        super().setUp()
        self.run_game("run game --steps 2 --save a.mks")
        edits = "--set world.stock[iron]:0=31 --set world.cursor:0=3"
        self.run_game(f"patch a.mks -o b.mks {edits}")
        command = [RELEASES[1], "view", "a.mks", "b.mks", "--no-open", "--json"]
        viewer = subprocess.Popen(command, cwd=self.directory, stdout=subprocess.PIPE)
        self.addCleanup(viewer.communicate)
        self.addCleanup(viewer.kill)
        self.url = urlsplit(json.loads(viewer.stdout.readline())["url"])
        self.files = [listed["file"] for listed in self.send_request("files")["files"]]

    def send_request(self, route, **query):
        with contextlib.closing(http.client.HTTPConnection(self.url.netloc)) as connection:
            connection.request("GET", f"{self.url.path}api/{route}?{urlencode(query)}")
            return json.loads(connection.getresponse().read().splitlines()[-1])["result"]

    def test_cells_have_the_names_of_values_flags_and_elements(self):
        tables = self.send_request("state", file=self.files[0])["tables"]
        columns = next(table["columns"] for table in tables if table["name"] == "world")
        entity = self.send_request("entity", file=self.files[0], table="world", row=0)
        cells = {column["name"]: entity["cells"][index] for index, column in enumerate(columns)}
        expected = {
            "weapon": "bow",
            "traits": "BRAVE|WISE",
            "stock[iron]": "30",
            "pet": "dragon",
            "cursor": {"text": "map[2][1]", "name": "", "table": "map", "row": "9"},
        }
        self.assertEqual({key: cells.get(key) for key in expected}, expected)

    def test_an_element_is_found_by_its_subscripts(self):
        entity = self.send_request("entity", file=self.files[0], table="prices", row="[iron][1]")
        self.assertEqual([entity["name"], entity["cells"]], ["prices[iron][1]", ["7"]])

    def test_a_list_is_filtered_by_the_name_of_an_element(self):
        query = {"table": "racks@loot", "filter": "position = loot[iron][0]"}
        rows = self.send_request("rows", file=self.files[0], **query)["rows"]
        self.assertEqual([row["cells"] for row in rows], [["bow", "loot[iron][0]", "0"]])

    def test_a_comparison_names_columns_and_pointers(self):
        query = {"file": self.files[0], "other": self.files[1], "table": "world", "count": 1}
        for column, expected in (("stock[iron]", "31"), ("cursor", "map[0][3]")):
            comparison = self.send_request("compare", column=column, **query)
            self.assertIn({"column": column, "cells": 1}, comparison["tables"][0]["columns"])
            self.assertEqual(comparison["details"][0]["b"], expected)


if __name__ == "__main__":
    unittest.main()
