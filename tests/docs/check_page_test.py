"""Shows that check_page.py accepts a correct page, and reports each kind of wrong page."""

import tempfile
import unittest
from pathlib import Path

from check_page import check_page

SOURCE = "<!-- source: corpus/main.cpp -->\n"


def list_errors(text):
    with tempfile.TemporaryDirectory() as directory:
        page = Path(directory) / "page.md"
        page.write_text(text)
        return list(check_page(page))


class CheckPage(unittest.TestCase):
    def test_accepts_a_correct_page(self):
        page = (
            "# A `title`\n[link](#a-title)\n<!-- run: seq 10 14 >numbers -->\n"
            "```console\n$ cat numbers\n10\n...\n1...\n$ false  # exits with 1\n```\n"
            f"{SOURCE}```cpp\n#include <mka/cli.hpp>\n// ...\nint main(\n```\n"
        )
        self.assertEqual(list_errors(page), [])

    def test_reports_each_kind_of_error(self):
        for page in (
            "[link](missing.md)",
            "# Title\n[link](#other)",
            "<!-- run: false -->",
            "```console\n$ echo 1\n2\n```",
            "```console\n$ seq 2\n1\n```",
            "```console\n$ false\n```",
            "```console\n$ true  # exits with 1\n```",
            "```console\necho 1\n```",
            "```cpp\nint main(\n```",
            f"{SOURCE}```cpp\nint other(\n```",
            f"{SOURCE}```cpp\nint main(\n// ...\n#include <mka/cli.hpp>\n```",
        ):
            with self.subTest(page):
                self.assertEqual(len(list_errors(page)), 1)


if __name__ == "__main__":
    unittest.main()
