"""Accuracy as printed in the papers. Most choose their best epoch with true labels, which we never do."""

import pandas as pd

_OFFICE31_TASKS = [
    *("amazon-to-dslr", "amazon-to-webcam", "dslr-to-amazon"),
    *("dslr-to-webcam", "webcam-to-amazon", "webcam-to-dslr"),
]

# The AEM paper's Table 1. ResNet-50, all layers trained, soft answers from a fine-tuned source network.
PUBLISHED = {
    "office31": pd.DataFrame.from_dict(
        {
            "source only": [79.9, 76.6, 56.4, 92.8, 60.9, 98.5],
            "DINE": [91.7, 87.5, 72.9, 96.3, 73.7, 98.5],
            "AEM": [95.1, 94.0, 81.8, 98.2, 82.6, 99.4],
        },
        orient="index",
        columns=_OFFICE31_TASKS,
    )
}
