"""XML in which any name stays text."""

import re
from pathlib import Path
from xml.etree import ElementTree

from outgrow.errors import InputError

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_xml(root: ElementTree.Element, path: Path, with_declaration: bool) -> None:
    for element in root.iter():
        for text in (element.text or "", *element.attrib.values()):
            if _NOT_IN_XML.search(text):
                raise InputError(f"The name {text!r} has a character that XML cannot hold. Choose another --format.")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=with_declaration)


def add_texts(parent: ElementTree.Element, **texts: str) -> None:
    for tag, text in texts.items():
        ElementTree.SubElement(parent, tag).text = text
