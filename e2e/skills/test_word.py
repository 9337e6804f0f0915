"""Edits a document that python-docx made, and reads the result back with python-docx or as XML."""

import docx
from docx.oxml import parse_xml

from ooxml.package import CONTENT_TYPES, Package
from ooxml.word import Document, RefusedError
from support import FileTest, png

BODY = 'word/document.xml'
W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
MC = 'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
BOX = '<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>'
PARAGRAPHS = [
    '<w:r><w:t>Cited</w:t><w:footnoteReference w:id="1"/><w:t>.</w:t></w:r>',
    '<w:r><w:t xml:space="preserve">See </w:t></w:r>'
    '<w:hyperlink w:anchor="a"><w:r><w:t>annex</w:t></w:r></w:hyperlink>',
    '<w:del><w:r><w:delText>ten</w:delText></w:r></w:del>'
    '<w:ins><w:r><w:t>nine</w:t></w:r></w:ins><w:r><w:t>, net</w:t></w:r>',
    f'<w:r><mc:AlternateContent {MC}><mc:Choice><w:drawing>{BOX}</w:drawing></mc:Choice>'
    f'<mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback></mc:AlternateContent></w:r>',
    '<w:sdt><w:sdtPr><w:dataBinding/></w:sdtPr><w:sdtContent><w:r><w:t>Bound</w:t></w:r></w:sdtContent></w:sdt>',
    '<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent><w:r><w:t>Prompt</w:t></w:r></w:sdtContent></w:sdt>',
    '<w:pPr><w:jc w:val="center"/><w:sectPr/></w:pPr><w:r><w:t>End of part</w:t></w:r>',
]
FOOTNOTES = f"""<w:footnotes {W}><w:footnote w:type="separator" w:id="0"><w:p/></w:footnote>
<w:footnote w:id="1"><w:p><w:r><w:t>Acme report</w:t></w:r></w:p></w:footnote></w:footnotes>"""


def make_document(path):
    document = docx.Document()
    first = document.add_paragraph('Pay Ac')
    first.add_run('me ')
    first.add_run('100').bold = True
    first.add_run(' by May').add_picture(png(1))
    for xml in PARAGRAPHS:
        document.element.body[-1].addprevious(parse_xml(f'<w:p {W}>{xml}</w:p>'))
    document.add_table(1, 2).cell(0, 0).text = 'Name'
    document.add_paragraph('Last')
    document.sections[0].header.paragraphs[0].text = 'Acme'
    document.save(path)
    package = Package(path)
    package.create('word/footnotes.xml', FOOTNOTES.encode(), 'application/xml', 'urn:test/footnotes')
    package.save()


class WordTest(FileTest):
    def setUp(self):
        self.use('letter.docx', make_document)
        self.document = Document(self.path)

    def paragraph(self, text):
        return next(paragraph for paragraph in self.document.paragraphs() if text in paragraph.text)

    def saved(self):
        self.document.save()
        return docx.Document(self.path)

    def text(self, *args):
        return self.run_script('word/text.py', *args)

    def test_every_place_and_mark_is_shown(self):
        done = self.text('show')
        lines = ['1 Pay Acme 100 by May[picture]', '2 Cited[footnote 1].', '4 [deleted: ten]nine, net']
        lines += ['6 (text box) Boxed', '10 (table 1 row 1 cell 1) Name', '14 (footnote 1) Acme report']
        self.assertEqual([line for line in done.stdout.splitlines() if line in lines], lines)
        self.assertIn('edits made here are not tracked', done.stderr)

    def test_words_keep_their_look_and_the_run_keeps_its_picture(self):
        done = self.text('replace', 'Acme 100 by May', 'Bolt 250 by June')
        self.assertEqual(done.stdout, '1 Pay Bolt 250 by June[picture]\n')
        saved = self.saved()
        self.assertEqual([run.text for run in saved.paragraphs[0].runs if run.bold], ['250'])
        self.assertEqual(len(saved.inline_shapes), 1)
        self.assertEqual(self.changed_parts(), [BODY])

    def test_text_changes_on_both_sides_of_a_mark(self):
        self.document.replace('Cited[footnote 1].', 'Quoted\there[footnote 1]!')
        self.assertEqual(self.saved().paragraphs[1].text, 'Quoted\there!')
        self.assertRegex(self.xml(BODY), '<w:tab/><w:t [^>]*>here</w:t><w:footnoteReference w:id="1"/>')

    def test_everywhere_takes_in_headers_and_notes(self):
        self.assert_refused(self.text('replace', 'Acme', 'Bolt'), 'occurs 3 times, in the paragraphs [1, 13, 14]')
        self.assertEqual(self.text('replace', 'Acme', 'Bolt', '--all').stdout.count('Bolt'), 3)
        self.assertEqual(self.changed_parts(), [BODY, 'word/footnotes.xml', 'word/header1.xml'])

    def test_both_copies_of_a_text_box_change(self):
        self.document.replace('Boxed', 'Framed')
        self.document.save()
        self.assertEqual(self.xml(BODY).count('Framed'), 2)

    def test_added_text_stays_out_of_a_tracked_insertion(self):
        self.document.replace('nine', 'nine euros')
        self.document.save()
        self.assertRegex(self.xml(BODY), '<w:t>nine</w:t></w:r></w:ins><w:r><w:t [^>]*> euros, net')

    def test_a_filled_control_is_no_longer_a_prompt(self):
        self.document.replace('Prompt', 'Ann')
        self.document.save()
        self.assertNotIn('showingPlcHdr', self.xml(BODY))

    def test_a_new_paragraph_takes_the_look_and_stays_in_the_section(self):
        self.paragraph('End of part').insert('More').insert('Title', 'Heading 1', before=True)
        saved = self.saved()
        old, title, more = saved.paragraphs[7:10]
        self.assertEqual((title.style.name, more.text, more.alignment), ('Heading 1', 'More', old.alignment))
        self.assertEqual(len(saved.sections), 2)
        self.assertIsNotNone(more._p.pPr.sectPr)

    def test_cells_are_filled_and_emptied_and_paragraphs_deleted(self):
        self.paragraph('Last').insert('Spare')
        self.paragraph('Last').delete()
        self.paragraph('Name').delete()
        self.document.save()
        self.assertEqual(self.text('append', '11', 'Ann').returncode, 0)
        saved = self.saved()
        self.assertEqual([[p.text for p in cell.paragraphs] for cell in saved.tables[0].rows[0].cells], [[''], ['Ann']])
        self.assertEqual([paragraph.text for paragraph in saved.paragraphs[-2:]], ['End of part', 'Spare'])

    def test_a_document_with_macros_is_edited_too(self):
        def make(path):
            make_document(path)
            package = Package(path)
            types = package.read(CONTENT_TYPES)
            plain = b'openxmlformats-officedocument.wordprocessingml.document.main'
            package.write(CONTENT_TYPES, types.replace(plain, b'ms-word.document.macroEnabled.main'))
            package.create(
                'word/vbaProject.bin', b'macros', 'application/vnd.ms-office.vbaProject', 'urn:test/vbaProject'
            )
            package.save()

        self.use('letter.docm', make)
        self.assertEqual(self.text('replace', 'May', 'June').returncode, 0)
        self.assertEqual(self.changed_parts(), [BODY])

    def test_edits_that_would_lose_something_are_refused(self):
        replace = self.document.replace
        edits = {
            r"remove or change '\[footnote 1\]'": lambda: replace('Cited[footnote 1]', 'Cited'),
            r"remove or change '\[deleted: ten\]'": lambda: replace('ten', 'two'),
            'all the text of a link': lambda: replace('annex', ''),
            'over the edge of a link': lambda: replace(' annex', '!'),
            'would undo the edit': lambda: replace('ou', 'a', everywhere=True),
            'control character': lambda: replace('May', '\x00'),
            'not in any one paragraph': lambda: replace('absent', ''),
            r'more than text \(drawing\)': self.paragraph('May').delete,
            r'more than text \(sectPr\)': self.paragraph('End of part').delete,
            'no style': lambda: self.paragraph('May').insert('a', 'Absent'),
        }
        for message, edit in edits.items():
            with self.subTest(message), self.assertRaisesRegex(RefusedError, message):
                edit()
        self.document.save()
        self.assertEqual(self.path.read_bytes(), self.original)

    def test_a_number_that_no_paragraph_has(self):
        self.assert_refused(self.text('delete', '0'), 'There is no paragraph 0')
