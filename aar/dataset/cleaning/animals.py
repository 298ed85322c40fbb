"""Where nothing names the animal, a file is one. That must not let one animal be both trained on and held out."""

import re

from aar.dataset.audit import Audit, listed
from aar.errors import DataError

NAMED_BY_FILE = "No column or pattern names the animal, so each file counts as one animal"

_ONE_ANIMAL = re.compile(
    r"(animal|subject|id|tag|collar|cow|calf|heifer|bull|steer|goat|sheep|ewe|lamb|horse|pig|sow|dog|hen)"
    r"[-_ ]?(\d+|[a-z])",
    re.IGNORECASE,
)


def refuse_doubtful_animals(audit: Audit) -> None:
    """Files such as cow7.csv are animals. Files such as cow7_monday.csv or trial3.csv may not be."""
    names = audit.subjects_of(NAMED_BY_FILE)
    if len(names) > 1 and not all(map(_ONE_ANIMAL.fullmatch, names)):
        raise DataError(
            f"Nothing says which animal each of these files is from: {listed(names)}. If two are from one animal, "
            "scores on held-out animals would be too high. Say where the animal stands in the path, in a dataset.toml "
            '(aar-data init drafts one). For one file an animal:\nfiles = "{animal}.*"'
        )
