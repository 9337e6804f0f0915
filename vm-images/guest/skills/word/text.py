"""Shows and edits the text of an existing docx, docm or dotx file, and keeps everything else in it."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from ooxml.word import Document, Paragraph, RefusedError


def line_of(number: int, paragraph: Paragraph) -> str:
    facts = ', '.join(filter(None, [paragraph.place, paragraph.style]))
    text = paragraph.text.replace('\n', '\n    ')
    return f'{number} ({facts}) {text}' if facts else f'{number} {text}'


def numbered(document: Document, number: int) -> Paragraph:
    paragraphs = document.paragraphs()
    if not 1 <= number <= len(paragraphs):
        raise RefusedError(f'There is no paragraph {number}. They run from 1 to {len(paragraphs)}.')
    return paragraphs[number - 1]


def edit(document: Document, given: argparse.Namespace) -> list[Paragraph]:
    """Makes the edit that the command asks for, and gives the paragraphs to show."""
    if given.number is None:
        return document.replace(given.old, given.new, everywhere=given.all)
    paragraph = numbered(document, given.number)
    if given.command == 'insert':
        return [paragraph.insert(given.text, given.style, before=given.before)]
    if given.command == 'replace':
        paragraph.replace(given.old, given.new)
    elif given.command == 'append':
        paragraph.append(given.text)
    else:
        paragraph.delete()
    return [paragraph]


def run(given: argparse.Namespace) -> None:
    document = Document(given.file)
    if given.command == 'show':
        shown = document.paragraphs()
    else:
        shown = edit(document, given)
        document.save()
    elements = {paragraph.element for paragraph in shown}
    for number, paragraph in enumerate(document.paragraphs(), 1):
        if paragraph.element in elements:
            print(line_of(number, paragraph))
    if document.tracks_changes:
        print(
            'Note: This document tracks changes, and edits made here are not tracked. Tell the user.', file=sys.stderr
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest='command', required=True)

    def command(name: str, description: str) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=description)
        made.add_argument('file')
        return made

    command('show', 'show each paragraph with its number')
    replacing = command('replace', 'replace text that occurs once')
    replacing.add_argument('old')
    replacing.add_argument('new')
    where = replacing.add_mutually_exclusive_group()
    where.add_argument('--in', dest='number', type=int, help='replace each occurrence in this paragraph')
    where.add_argument('--all', action='store_true', help='replace each occurrence in the document')
    appending = command('append', 'add text at the end of a paragraph')
    inserting = command('insert', 'add a paragraph after another')
    for adding in (appending, inserting):
        adding.add_argument('number', type=int)
        adding.add_argument('text')
    inserting.add_argument('--before', action='store_true')
    inserting.add_argument('--style')
    command('delete', 'delete a paragraph of plain text').add_argument('number', type=int)
    try:
        run(parser.parse_args())
    except (RefusedError, OSError) as error:
        sys.exit(f'{error} Nothing was changed.')


if __name__ == '__main__':
    main()
