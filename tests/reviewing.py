"""What the tests of the review share."""

from outgrow.data.answers.matching import Wanted
from outgrow.data.answers.reading import read_labels
from outgrow.data.answers.sources import as_table
from outgrow.runs.label_rows import read_rows

NAMES = {"blue": "<script>window.hit=1</script>", "green": "=1+1", "red": "red $x$"}
BLUE, GREEN, RED = NAMES.values()
ODD_FILE = "red/=2+2 <img src=x onerror=window.hit=1>.png"


def true_class(name):
    return NAMES[name.split("/")[0]]


def saved(path):
    """The labels of a file, as `--labels` would read them."""
    return read_labels(as_table(path, "The labels"), Wanted())[0].to_dict()


def answers_in(path):
    """Each image's label, or its note if it has none."""
    return {row.image: row.label or row.note for row in read_rows(path).itertuples()}
