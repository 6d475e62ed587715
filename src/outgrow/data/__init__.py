"""Images, classes and answer files in, one validated Task out. The only place that checks input."""
