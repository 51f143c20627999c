"""Prints the Markdown file that lies in the working directory, a thousand times over."""

import sys
from pathlib import Path

sys.stdout.write(Path("README.md").read_text() * 1000)
