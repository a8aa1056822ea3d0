"""For each signature, a log that holds it and one that nearly does."""

import re
from pathlib import Path

_SAMPLES = Path(__file__).with_name("logs.txt").read_text(encoding="utf-8")
_PARSED = re.findall(r"^=== (\S+)\n(.*?)^--- near miss\n(.*?)(?=^===|\Z)", _SAMPLES, re.M | re.S)
LOGS = {name: log for name, log, _ in _PARSED}
NEAR_MISSES = {name: miss for name, _, miss in _PARSED}
