"""Copy the figures of metrics.json into the model card's metadata: `python -m benchmarks.card`."""

import json
import re

from benchmarks.tables import ROOT

card = (ROOT / "README.md").read_text(encoding="utf-8")
for name, value in json.loads((ROOT / "metrics.json").read_bytes())["metrics"].items():
    card = re.sub(rf"(type: {name}, value: )[\d.]+", rf"\g<1>{value}", card)
(ROOT / "README.md").write_text(card, encoding="utf-8")
