"""The attacks and innocent twins in `rules/examples`, by a name that begins with their module."""

import runpy
from pathlib import Path

MODULES = {
    path.stem: runpy.run_path(path)
    for path in sorted(Path(__file__).parent.glob("rules/examples/*.py"))
}
ATTACKS, TWINS = (
    {
        f"{module}: {name}": (f"{module}.{rule}", *rest)
        for module, examples in MODULES.items()
        for name, (rule, *rest) in examples[table].items()
    }
    for table in ("ATTACKS", "TWINS")
)
