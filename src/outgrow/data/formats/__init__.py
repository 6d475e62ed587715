"""The files of other tools. Each tool has one module, which recognises its files by their own marks."""
