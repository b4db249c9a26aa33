"""Real parts for tests to run against, and where the build and the checkout are."""

import os
from pathlib import Path
from typing import Optional

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("MCD_BUILD_DIR", CHECKOUT / "build")).resolve()
# Full-size configs and OpenShift's CRDs. A test that needs them asks for `need_shared`.
SHARED: Optional[Path] = CHECKOUT.parent / "shared" if (CHECKOUT.parent / "shared" / "configs").is_dir() else None
