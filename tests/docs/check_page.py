"""Usage: check_page.py PROGRAM_DIRECTORY PAGE...

Checks Markdown pages against the product:

- Each command of a `console` block runs, and its output and exit code match the page.
- Each `cpp` and `c` block is an excerpt of a source file that the build compiles.
- Each relative link leads to an existing file and heading.

docs/contributing.md describes the markup.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCED_BLOCK = re.compile(
    r"(?:^<!-- source: (?P<source>\S+) -->\n\n?)?"
    r"^(?P<indent> *)```(?P<language>\w*)\n(?P<body>.*?)^ *```$"
    r"|^<!-- run: (?P<setup>.*?) -->$",
    re.MULTILINE | re.DOTALL,
)


def matches_output(expected_lines, output):
    """A line `...` matches any lines, and `...` within a line matches any text on that line."""
    pattern = ""
    for line in filter(str.strip, expected_lines):
        pieces = [re.escape(piece) for piece in " ".join(line.split()).split("...")]
        pattern += r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(pieces) + r"\n"
    lines = [" ".join(line.split()) + "\n" for line in output.splitlines() if line.strip()]
    return re.fullmatch(pattern, "".join(lines)) is not None


def check_command(command, expected_lines, directory):
    comment = re.search(r"# exits with (\d+)", command)
    expected_code = int(comment[1]) if comment else 0
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode != expected_code or not matches_output(expected_lines, result.stdout):
        yield f"`{command}` exits with {result.returncode} and prints:\n{result.stdout}"


def check_console_block(body, directory):
    if not body.startswith("$ "):
        yield f"a console block does not start with a command:\n{body}"
    for entry in re.split(r"^\$ ", body.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, *expected_lines = entry.splitlines()
        yield from check_command(command, expected_lines, directory)


def check_excerpt(body, source):
    """Ignores whitespace and comments, except that a comment `...` stands for omitted code."""

    def normalize(code):
        return re.sub(r"//[^\n]*|/\*.*?\*/|\s+", "", code, flags=re.DOTALL)

    if not source or not (ROOT / source).is_file():
        yield f"a code block names no existing source file:\n{body}"
        return
    code = normalize((ROOT / source).read_text())
    offset = 0
    for piece in re.split(r"// \.\.\..*|/\* \.\.\..*?\*/", body):
        offset = code.find(normalize(piece), offset)
        if offset < 0:
            yield f"{source} does not contain:\n{piece}"
            return
        offset += len(normalize(piece))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def check_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED_BLOCK.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            yield f"the link {link} is broken"


def check_page(page):
    yield from check_links(page)
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(ROOT / "corpus/mods", Path(directory) / "corpus/mods")
        for block in FENCED_BLOCK.finditer(page.read_text()):
            if block["setup"]:
                yield from check_command(block["setup"], ["..."], directory)
            elif block["language"] == "console":
                body = re.sub(f"^{block['indent']}", "", block["body"], flags=re.MULTILINE)
                yield from check_console_block(body, directory)
            elif block["language"] in ("cpp", "c"):
                yield from check_excerpt(block["body"], block["source"])


def main():
    program_directory, *pages = sys.argv[1:]
    os.environ["PATH"] = f"{Path(program_directory).resolve()}{os.pathsep}{os.environ['PATH']}"
    errors = [f"{page}: {error}" for page in pages for error in check_page(Path(page))]
    print("\n".join(errors))
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
