"""An Office file is a zip archive of parts. This rewrites the parts that were edited, and copies the rest exactly."""

import hashlib
import os
import posixpath
import shutil
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

Element: TypeAlias = etree._Element

CONTENT_TYPES = '[Content_Types].xml'
XML_SPACE = '{http://www.w3.org/XML/1998/namespace}space'


class RefusedError(Exception):
    """The edit cannot be made safely. The message says why, and what to do instead."""


class Link(NamedTuple):
    """A relationship from one part to another. Its kind is the last word of its type, such as "worksheet"."""

    id: str
    kind: str
    part: str


def name_of(element: Element) -> str:
    return str(element.tag).rpartition('}')[2]


def add(parent: Element, name: str, /, **attributes: str) -> Element:
    """Appends a child in its parent's namespace, which differs between strict and transitional files."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), attributes)


def ensure(parent: Element, name: str, before: Sequence[str] = ()) -> Element:
    """Finds a child, or adds it ahead of those named. Office rejects a file whose elements are out of order."""
    child = parent.find(f'{{*}}{name}')
    if child is None:
        child = add(parent, name)
        follower = next((other for other in parent if name_of(other) in before), None)
        if follower is not None:
            follower.addprevious(child)
    return child


def remove(element: Element) -> None:
    parent = element.getparent()
    if parent is not None:
        parent.remove(element)


def is_on(element: Element, attribute: str) -> bool:
    return element.get(attribute) in ('1', 'true')


def links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, '_rels', f'{name}.rels')


def _digest(root: Element) -> bytes:
    return hashlib.sha256(etree.tostring(root)).digest()


class Package:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()
        try:
            with zipfile.ZipFile(self.path) as archive:
                self._entries = {entry.filename: entry for entry in archive.infolist()}
                self._bytes = {name: archive.read(name) for name in self._entries}
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise RefusedError(f'{path} is damaged, protected by a password, or in an older format.') from error
        self._names = {name.replace('\\', '/').lower(): name for name in self._bytes}
        self._trees: dict[str, Element] = {}
        self._digests: dict[str, bytes] = {}
        self._written = False
        main = self.linked('', 'officeDocument')
        if not main:
            raise RefusedError(f'{path} is not an Office Open XML file.')
        self.main = main[0]

    def find(self, name: str) -> str | None:
        """Gives a part's name as the archive spells it, since links to it may differ in case and escaping."""
        return self._names.get(name.lower()) or self._names.get(unquote(name).lower())

    def read(self, part: str) -> bytes:
        return self._bytes[part]

    def write(self, part: str, data: bytes) -> None:
        self._written |= self._bytes.get(part) != data
        self._bytes[part] = data
        self._names[part.lower()] = part

    def xml(self, part: str, prepare: Callable[[Element], None] | None = None) -> Element:
        """Gives a part's tree, to read or edit. What `prepare` does to it does not count as an edit."""
        part = self.find(part) or part
        if part not in self._trees:
            try:
                root = etree.fromstring(self._bytes[part], etree.XMLParser(resolve_entities=False, huge_tree=True))
            except (KeyError, etree.XMLSyntaxError) as error:
                raise RefusedError(f'The part {part} is missing or damaged: {error}') from error
            if prepare:
                prepare(root)
            self._trees[part], self._digests[part] = root, _digest(root)
        return self._trees[part]

    def links(self, part: str) -> list[Link]:
        """Lists the links from a part to others that exist. The part '' is the package itself."""
        if not self.find(links_part(part)):
            return []
        links = []
        for link in self.xml(links_part(part)).iterfind('{*}Relationship'):
            target = self.find(posixpath.normpath(posixpath.join('/', part, '..', link.get('Target', ''))).lstrip('/'))
            if target and link.get('TargetMode') != 'External':
                links.append(Link(link.get('Id', ''), link.get('Type', '').rpartition('/')[2], target))
        return links

    def linked(self, part: str, *kinds: str) -> list[str]:
        return [link.part for link in self.links(part) if link.kind in kinds]

    def create(self, part: str, data: bytes, content_type: str, link_type: str) -> str:
        """Adds a part that the main part links to, and gives the link's id."""
        self.write(part, data)
        add(self.xml(CONTENT_TYPES), 'Override', PartName=f'/{part}', ContentType=content_type)
        links = self.xml(links_part(self.main))
        taken = {link.get('Id') for link in links}
        free = next(f'rId{number}' for number in range(1, len(taken) + 2) if f'rId{number}' not in taken)
        target = posixpath.relpath(f'/{part}', posixpath.dirname(f'/{self.main}'))
        add(links, 'Relationship', Id=free, Type=link_type, Target=target)
        return free

    def delete(self, link: Link) -> None:
        """Removes a part that only the main part links to."""
        for element in [*self.xml(links_part(self.main)), *self.xml(CONTENT_TYPES)]:
            if element.get('Id') == link.id or element.get('PartName', '').lower() == f'/{link.part.lower()}':
                remove(element)
        del self._bytes[link.part], self._names[link.part.replace('\\', '/').lower()]

    def save(self, path: str | Path | None = None) -> None:
        """Replaces the file in one step, so that a failure leaves it as it was."""
        for part, root in self._trees.items():
            digest = _digest(root)
            if digest != self._digests[part]:
                whole = etree.tostring(root.getroottree(), xml_declaration=True, encoding='UTF-8', standalone=True)
                self.write(part, whole)
                self._digests[part] = digest
        target = Path(path).resolve() if path else self.path
        if target.suffix.lower() != self.path.suffix.lower():
            raise RefusedError(f'Saving does not convert, so the name must end in {self.path.suffix}.')
        if not self._written and target == self.path:
            return
        if self._written and self.linked('', 'origin') and target == self.path:
            raise RefusedError('An edit would break the digital signature. Save to a new name, and tell the user.')
        temporary = target.with_name(f'.guesthouse-{os.getpid()}.tmp')
        try:
            with zipfile.ZipFile(temporary, 'w') as archive:
                for part, data in self._bytes.items():
                    entry = zipfile.ZipInfo(part)
                    if part in self._entries:
                        entry.date_time = self._entries[part].date_time
                    archive.writestr(entry, data, zipfile.ZIP_STORED if entry.is_dir() else zipfile.ZIP_DEFLATED)
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
            self._written &= target != self.path
        finally:
            temporary.unlink(missing_ok=True)
